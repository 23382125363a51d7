#include "tables/step_rows.hpp"

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "tables/step_rows.cpp"
#include <hwy/foreach_target.h>

#include <cmath>

#include "base/vectors-inl.hpp"
#include "tables/row_block.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// The most vectors that one accumulator adds up, which bounds the error of a long row's squares.
constexpr std::int64_t kChainVectors = 64;

template <class D>
HWY_INLINE hn::Vec<D> add_to_state(D d, float* state, hn::Vec<D> gradient) {
  const hn::Rebind<float, D> narrow;
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    const auto sum = hn::MulAdd(gradient, gradient, hn::LoadU(d, state));
    hn::StoreU(sum, d, state);
    return sum;
  } else {
    const auto sum = hn::MulAdd(gradient, gradient, hn::PromoteTo(d, hn::LoadU(narrow, state)));
    // On the portable target, Highway's conversion turns an infinity into the largest float.
    if constexpr (hn::MaxLanes(D()) == 1) {
      *state = static_cast<float>(hn::GetLane(sum));
    } else {
      hn::StoreU(hn::DemoteTo(narrow, sum), narrow, state);
    }
    return sum;
  }
}

template <class Wide>
HWY_INLINE double sum_of_squares(const Wide* gradient, Wide factor, std::int64_t columns) {
  const Tag<Wide> d;
  const std::int64_t whole = columns - columns % kLanes<Wide>;
  double total = 0;
  for (std::int64_t c = 0; c < whole;) {
    auto sum = hn::Zero(d);
    for (const std::int64_t end = std::min(whole, c + kChainVectors * kLanes<Wide>); c < end;
         c += kLanes<Wide>) {
      const auto g = hn::Mul(hn::LoadU(d, gradient + c), hn::Set(d, factor));
      sum = hn::MulAdd(g, g, sum);
    }
    total += hn::ReduceSum(d, sum);
  }
  for (std::int64_t c = whole; c < columns; ++c) {
    const double g = gradient[c] * factor;
    total += g * g;
  }
  return total;
}

HWY_INLINE void prefetch_row(const void* row, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += kLineBytes) hwy::Prefetch(advance(row, at));
  hwy::Prefetch(advance(row, bytes - 1));
}

enum class Step { Assign, Sgd, Adagrad, RowwiseAdagrad };

template <class T, Step kStep>
HWY_NOINLINE void apply_steps(const StepRule rule, std::span<const RowStep> steps) {
  using Wide = Real<T>;
  constexpr bool kHasState = kStep == Step::Adagrad || kStep == Step::RowwiseAdagrad;
  const OutputMatrix &table = rule.table, &state = rule.state;
  const std::int64_t columns = table.columns, count = std::ssize(steps);
  const bool dense = table.stride == 1 && (kStep != Step::Adagrad || state.stride == 1);
  const std::int64_t whole = dense ? columns - columns % kLanes<T> : 0;
  const auto lr = static_cast<Wide>(rule.lr), eps = static_cast<Wide>(rule.eps);
  const double share = 1 / static_cast<double>(columns);
  const auto row_of = [&](const RowStep& step) {
    return static_cast<T*>(table.data) + step.row * table.pitch;
  };
  const auto state_of = [&](const RowStep& step) {
    return kHasState ? static_cast<float*>(state.data) + step.row * state.pitch : nullptr;
  };

  // The hardware prefetcher takes over in a longer row.
  const std::int64_t fetched = dense ? std::min<std::int64_t>(columns, 512) : 1;
  const std::int64_t state_bytes = (kStep == Step::Adagrad ? fetched : 1) * sizeof(float);
  const std::int64_t lookahead =
      lookahead_beyond_cache(table.row_bytes() + (kHasState ? state_bytes : 0));
  for (std::int64_t i = -lookahead; i < count; ++i) {
    if (i + lookahead < count) {
      const RowStep& ahead = steps[i + lookahead];
      prefetch_row(row_of(ahead), fetched * sizeof(T));
      if constexpr (kHasState) prefetch_row(state_of(ahead), state_bytes);
      prefetch_row(row_at<Wide>(ahead.gradient), fetched * sizeof(Wide));
    }
    if (i < 0) continue;
    T* const row = row_of(steps[i]);
    float* const sums = state_of(steps[i]);
    const auto* const gradient = row_at<Wide>(steps[i].gradient);
    const auto factor = static_cast<Wide>(steps[i].factor);
    Wide rate = lr;
    if constexpr (kStep == Step::RowwiseAdagrad) {
      *sums = static_cast<float>(*sums + sum_of_squares(gradient, factor, columns) * share);
      rate /= hn::GetLane(hn::Sqrt(hn::Set(hn::CappedTag<Wide, 1>(), *sums))) + eps;
    }
    const auto step_at = [&](auto d, std::int64_t c, T* to, std::int64_t state_column) HWY_ATTR {
      auto g = hn::Mul(hn::LoadU(d, gradient + c), hn::Set(d, factor));
      if constexpr (kStep == Step::Adagrad) {
        g = hn::Div(g, hn::Add(hn::Sqrt(add_to_state(d, sums + state_column, g)), hn::Set(d, eps)));
      }
      store(d, kStep == Step::Assign ? g : hn::NegMulAdd(hn::Set(d, rate), g, load(d, to)), to);
    };
    for (std::int64_t c = 0; c < whole; c += kLanes<T>) step_at(Tag<T>(), c, row + c, c);
    for (std::int64_t c = whole; c < columns; ++c)
      step_at(hn::CappedTag<Wide, 1>(), c, row + c * table.stride, c * state.stride);
  }
}

}  // namespace

void step_row_block(const StepRule& rule, std::span<const RowStep> steps) {
  visit_float(rule.table.dtype, [&]<class T>(T) {
    if (!rule.optimizer) return apply_steps<T, Step::Assign>(rule, steps);
    switch (*rule.optimizer) {
      case Optimizer::Sgd: return apply_steps<T, Step::Sgd>(rule, steps);
      case Optimizer::Adagrad: return apply_steps<T, Step::Adagrad>(rule, steps);
      case Optimizer::RowwiseAdagrad: return apply_steps<T, Step::RowwiseAdagrad>(rule, steps);
    }
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::step_rows(const StepRule& rule, std::span<const RowStep> steps) {
  ASSAY_DISPATCH(step_row_block)(rule, steps);
}
#endif
