#pragma once

#include <cstdint>

#include "assay/ops/table_bags.hpp"
#include "indexed/bad_value.hpp"
#include "indexed/lists.hpp"
#include "indexed/scratch_array.hpp"

namespace assay::cpu {

/// A checked copy of the offsets of some tables' bags.
class BagStarts {
 public:
  /// Throws BadValue on a bad offset.
  BagStarts(const TableBags& bags, std::int64_t tables)
      : batch_(bags.count() / tables), storage_(bags.count() + 1), starts_(storage_.data()) {
    const std::int64_t count = bags.count(), entries = bags.indices.sizes[0];
    read_integers(list_of(bags.offsets), 0, count + 1, entries + 1, storage_.data());
    std::int64_t signs = 0;
    for (std::int64_t bag = 0; bag < count; ++bag) signs |= starts_[bag + 1] - starts_[bag];
    if (signs < 0 || starts_[0] != 0 || starts_[count] != entries) throw_bad_value();
  }

  std::int64_t batch() const { return batch_; }

  /// Where the table's bags start, and where its last one ends.
  const std::int64_t* of_table(std::int64_t table) const { return starts_ + table * batch_; }

  /// The position of the table's first entry. One table past the last gives the end.
  std::int64_t first_entry(std::int64_t table) const { return *of_table(table); }
  std::int64_t entries(std::int64_t table) const {
    return first_entry(table + 1) - first_entry(table);
  }

 private:
  std::int64_t batch_;
  ScratchArray<std::int64_t> storage_;
  const std::int64_t* starts_;
};

}  // namespace assay::cpu
