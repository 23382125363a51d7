#include "tables/row_stepper.hpp"

#include <algorithm>
#include <cstring>

#include "assay/multiples.hpp"
#include "base/off_stack.hpp"
#include "tables/row_block.hpp"

namespace assay::cpu {
namespace {

using Keys = SortedLookups::Keys;

/// The sums of rows' gradients wait for their step in half of the L1 cache.
constexpr std::int64_t kSumBytes = 16 << 10;

class RowStepper {
 public:
  RowStepper(const StepRule& rule, const Matrix& grad, const Keys& keys)
      : rule_(rule),
        grad_(grad),
        keys_(keys),
        wide_(wide_dtype(grad.dtype)),
        row_bytes_(grad.columns * size_of(wide_)),
        most_sums_(std::clamp<std::int64_t>(kSumBytes / row_bytes_, 1, kBlockBags)),
        storage_(divide_up(most_sums_ * row_bytes_, kLineBytes)),
        sums_{storage_.data(), wide_, most_sums_, grad.columns, grad.columns, 1} {}

  /// `begin` and `end` lie between rows.
  void run(std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const std::int64_t limit = begin + kBlockEntries;
      std::int64_t stop = limit >= end ? end : keys_.start_of_row(keys_.row(limit), begin, limit);
      if (stop == begin) {
        stop = keys_.start_of_next_row(limit);
        step_long_row(begin, stop);
        begin = stop;
      }
      while (begin < stop)
        begin =
            keys_.has_factors() ? step_block<true>(begin, stop) : step_block<false>(begin, stop);
    }
  }

 private:
  struct Lists {
    RowBlock block;
    std::array<std::int64_t, kBlockBags + 1> starts;
    std::array<RowStep, kBlockEntries> steps;
  };

  void set_factor(RowBlock& block, std::int64_t at, double factor) const {
    if (wide_ == DType::F64) {
      block.f64_factors[at] = factor;
    } else {
      block.f32_factors[at] = static_cast<float>(factor);
    }
  }

  /// Takes whole rows from `begin` on until the sums are full, and gives the entry after them.
  /// Whether a row has one entry or more cannot be predicted, so the loop does not branch on it.
  template <bool kHasFactors>
  std::int64_t step_block(std::int64_t begin, std::int64_t end) {
    const Keys keys = keys_;
    const bool reads_in_place = grad_.dtype == wide_ && grad_.has_dense_rows();
    const auto grad = reinterpret_cast<std::uintptr_t>(grad_.data);
    const std::int64_t pitch = grad_.pitch * size_of(grad_.dtype);
    const auto sums = reinterpret_cast<std::uintptr_t>(sums_.data);
    const std::int64_t row_bytes = row_bytes_, most_sums = most_sums_;
    auto& [block, starts, steps] = *lists_;
    std::int64_t terms = 0, bags = 0, count = 0, i = begin;
    bool may_be_alone = reads_in_place;
    for (std::int64_t row = keys.row(i); i < end && bags < most_sums; ++i) {
      const std::int64_t next_row = i + 1 < end ? keys.row(i + 1) : -1;
      const bool is_last = next_row != row;
      const std::int64_t is_summed = is_last & may_be_alone ? 0 : 1;
      const GradientTerm term = kHasFactors ? keys.term(i) : GradientTerm{keys.low_bits(i), 1};
      const std::uintptr_t address = grad + term.sample * pitch, sum = sums + bags * row_bytes;
      block.rows[terms] = address;
      if constexpr (kHasFactors) set_factor(block, terms, term.factor);
      const std::array factors{term.factor, 1.0};
      steps[count] = {row, address + (sum - address) * is_summed,
                      kHasFactors ? factors[is_summed] : 1};
      terms += is_summed;
      starts[bags + 1] = terms;
      bags += is_summed & std::int64_t{is_last};
      count += std::int64_t{is_last};
      may_be_alone = reads_in_place & is_last;
      row = next_row;
    }
    if (bags > 0) {
      starts[0] = 0;
      block.starts = starts.data();
      block.bags = bags;
      block.has_factors = kHasFactors;
      block.look_ahead();
      pool_rows(format_of(grad_), block, sums_.row_range(0, bags), {});
    }
    step_rows(rule_, std::span(steps).first(count));
    return i;
  }

  void step_long_row(std::int64_t begin, std::int64_t end) {
    const auto list = [&](std::int64_t from, std::int64_t to, RowBlock& part) {
      const Keys keys = keys_;
      const auto grad = reinterpret_cast<std::uintptr_t>(grad_.data);
      const std::int64_t pitch = grad_.pitch * size_of(grad_.dtype);
      part.has_factors = keys.has_factors();
      for (std::int64_t at = 0; at < to - from; ++at) {
        const GradientTerm term = keys.term(begin + from + at);
        part.rows[at] = grad + term.sample * pitch;
        if (keys.has_factors()) set_factor(part, at, term.factor);
      }
    };
    pool_many_rows(format_of(grad_), end - begin, list, sums_, false);
    const RowStep step{keys_.row(begin), reinterpret_cast<std::uintptr_t>(sums_.data), 1};
    step_rows(rule_, {&step, 1});
  }

  StepRule rule_;
  Matrix grad_;
  Keys keys_;
  DType wide_;
  std::int64_t row_bytes_, most_sums_;
  ScratchArray<Line> storage_;
  OutputMatrix sums_;
  OffStack<Lists> lists_;
};

}  // namespace

void step_sorted_rows(const StepRule& rule, const Matrix& grad, const Keys& keys,
                      std::int64_t begin, std::int64_t end) {
  if (begin > 0) begin = keys.start_of_next_row(begin - 1);
  end = keys.start_of_next_row(end - 1);
  // One table's columns lie a whole row of `grad` apart, which is often a power of two. They then
  // fall into few sets of each cache, so those that are read several times are packed first.
  const std::int64_t bytes = grad.rows * grad.row_bytes();
  const bool packs = grad.stride == 1 && grad.pitch > grad.columns &&
                     end - begin >= 2 * grad.rows && bytes <= kCachedBytes;
  if (!packs) return RowStepper(rule, grad, keys).run(begin, end);
  ScratchArray<Line> storage(divide_up(bytes, kLineBytes));
  const OutputMatrix packed{storage.data(), grad.dtype, grad.rows, grad.columns, grad.columns, 1};
  constexpr std::int64_t kRowsAhead = 16;
  for (std::int64_t sample = 0; sample < grad.rows; ++sample) {
    hwy::Prefetch(static_cast<const char*>(grad.at(std::min(sample + kRowsAhead, grad.rows - 1))));
    std::memcpy(packed.at(sample), grad.at(sample), grad.row_bytes());
  }
  RowStepper(rule, {packed.data, grad.dtype, grad.rows, grad.columns, grad.columns, 1}, keys)
      .run(begin, end);
}

}  // namespace assay::cpu
