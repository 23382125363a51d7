#pragma once

#include <vector>

#include "indexed/upload.cuh"

// One launch serves many tables. Each has some jobs, and a block takes a stretch of all the jobs.
namespace assay::cuda::ASSAY_BACKEND {

template <class Table>
class TableJobs {
 public:
  struct alignas(16) Item {
    std::int64_t first_job;
    std::int64_t end_job;
    Table table;
  };

  /// `jobs_of(table)` gives the number of a table's jobs.
  template <class CountJobs>
  TableJobs(Queue& queue, const std::vector<Table>& tables, CountJobs jobs_of) {
    std::vector<Item> items;
    for (const Table& table : tables) {
      const std::int64_t count = jobs_of(table);
      if (count > 0) items.push_back({jobs_, jobs_ + count, table});
      jobs_ += count;
    }
    count_ = std::ssize(items);
    if (count_ == 1) only_ = items.front();
    if (count_ > 1)
      items_ = reinterpret_cast<Item*>(upload(queue, items.data(), count_ * sizeof(Item)));
  }

  std::int64_t size() const { return jobs_; }

  /// Calls `work(table, job)` with each of the block's jobs, numbered within its table. All threads
  /// must call it, and it needs shared memory for an Item.
  template <class Work>
  ASSAY_DEVICE void for_each(Work work) const {
    const std::int64_t stretch = divide_up(jobs_, gridDim.x);
    const std::int64_t end = smaller((blockIdx.x + 1) * stretch, jobs_);
    Item* const shared = shared_memory<Item>();
    for (std::int64_t job = blockIdx.x * stretch; job < end;) {
      if (thread_number() == 0) store(shared, count_ == 1 ? only_ : find(job));
      __syncthreads();
      const Item& item = refer(shared);
      ASSAY_NO_UNROLL
      for (; job < smaller(end, item.end_job); ++job) work(item.table, job - item.first_job);
      __syncthreads();
    }
  }

 private:
  ASSAY_DEVICE Item find(std::int64_t job) const {
    std::int64_t low = 0;
    std::int64_t high = count_;
    while (high - low > 1) {
      const std::int64_t middle = low + (high - low) / 2;
      (load(&items_[middle].first_job) <= job ? low : high) = middle;
    }
    return load(items_ + low);
  }

  Item only_{};  ///< A single table needs no upload.
  Item* items_ = nullptr;
  std::int64_t count_ = 0;
  std::int64_t jobs_ = 0;
};

template <class Table>
struct TableKernel : KernelShape {
  static constexpr std::size_t kSharedBytes = sizeof(typename TableJobs<Table>::Item);

  TableJobs<Table> jobs;
};

}  // namespace assay::cuda::ASSAY_BACKEND
