#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/kernel/kernel_options.hpp"
#include "harness/op/op_set.hpp"

namespace assay {
class DefinitionSession;
}

namespace assay::ops::declared {

struct CatalogueEntry {
  std::string name;
  std::string family;
  std::string summary;
  std::string signature;
  std::string where;
  std::string definition;  ///< As a file for `--define`.
};

/// The ops of python/assay/catalogue/. They are known from catalogue.jsonl, which
/// scripts/update_catalogue.py writes, so Python starts only when one of them is judged.
class Catalogue {
 public:
  Catalogue();

  /// An op that is built in takes the place of the entry with its name.
  OpSet added_to(OpSet built_in);
  const std::vector<CatalogueEntry>& entries() const { return entries_; }
  /// Says which interpreter runs the references.
  void set_options(const KernelOptions& options);

 private:
  std::shared_ptr<DefinitionSession> session_;
  std::vector<CatalogueEntry> entries_;
};

}  // namespace assay::ops::declared
