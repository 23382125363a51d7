#pragma once

#include "reports/merge.hpp"

namespace assay::reports {

/// The runs of one night. They join from the latest to the earliest, and must outlive this.
class NightBuilder {
 public:
  explicit NightBuilder(const MergeInput& latest) : latest_(&latest.report) { add(latest); }

  bool accepts(const Report& report) const;
  void add(const MergeInput& input);

  /// Takes over the runs of `earlier` if it holds other shards of one run with this night, since
  /// shards may wait in a cluster's queue for days.
  bool absorb_if_continued(const NightBuilder& earlier);

  Report build() const;

 private:
  bool fits(const Report& report) const;
  std::vector<FuzzScope> shards() const;

  const Report* latest_;
  Report total_;
  std::vector<const MergeInput*> members_;
  std::vector<std::string> notes_;
};

}  // namespace assay::reports
