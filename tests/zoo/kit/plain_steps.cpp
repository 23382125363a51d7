#include <omp.h>

#include <cstring>

#include "kit/steps.hpp"

namespace assay::zoo {
namespace {

void copy(Line from, Line to) {
  if (from.dense() && to.dense()) {
    std::memcpy(to.data, from.data, from.bytes());
    return;
  }
  for (Index i = 0; i < from.size; ++i) std::memcpy(to.at(i), from.at(i), size_of(from.dtype));
}

template <class T>
void load(Line from, T* to) {
  const Index step = from.stride * size_of(from.dtype);
  for (Index i = 0; i < from.size; ++i) to[i] = load_real(from.dtype, from.data + i * step);
}

template <class T>
void store(const T* from, Line to) {
  const Index step = to.stride * size_of(to.dtype);
  for (Index i = 0; i < to.size; ++i) store_real(to.dtype, to.data + i * step, from[i]);
}

template <class T>
Index fold_integers(const Steps<T>&, Reduction reduction, Values<Index> x) {
  if (reduction == Reduction::Max) return *std::max_element(x.begin(), x.end());
  if (reduction == Reduction::Min) return *std::min_element(x.begin(), x.end());
  std::uint64_t result = reduction == Reduction::Prod ? 1 : 0;
  for (const std::uint64_t v : x) result = reduction == Reduction::Prod ? result * v : result + v;
  return static_cast<Index>(result);
}

template <class T>
T sum(const Steps<T>&, Values<T> x) {
  T total = 0;
  for (const T v : x) total += v;
  return total;
}

template <class T>
T dot(const Steps<T>& s, Values<T> a, Values<T> b) {
  thread_local std::vector<T> scratch;
  std::vector<T>& terms = scratch;
  terms.resize(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) terms[i] = a[i] * b[i];
  return s.sum(s, terms);
}

template <class T>
T product(Values<T> x) {
  T total = 1;
  for (const T v : x) total *= v;
  return total;
}

template <class T>
T extremum(Values<T> x, bool max) {
  T best = max ? -kInfinity<T> : kInfinity<T>;
  for (const T v : x) {
    if (std::isnan(v)) return v;
    if (max ? v > best : v < best) best = v;
  }
  return best;
}

template <class T>
void share_among_ties(const Steps<T>& s, T grad, T extremum, std::span<T> x) {
  const T share = s.divide(s, grad, std::count(x.begin(), x.end(), extremum));
  for (T& v : x) v = share * T(v == extremum);
}

template <class T>
Normalizer<T> normalizer(const Steps<T>& s, Values<T> x) {
  const T max = s.extremum(x, true);
  std::vector<T> terms(x.begin(), x.end());
  for (T& v : terms) v = s.exp(v - max);
  return {max, s.sum(s, terms)};
}

template <class T>
void softmax(const Steps<T>& s, std::span<T> x) {
  const auto [max, total] = s.normalizer(s, x);
  for (T& v : x) v = s.exp(v - max) / total;
}

template <class T>
void log_softmax(const Steps<T>& s, std::span<T> x) {
  const auto [max, total] = s.normalizer(s, x);
  const T log_total = std::log(total);
  for (T& v : x) v = (v - max) - log_total;
}

template <class T>
Moments<T> moments(const Steps<T>& s, Values<T> x) {
  const T mean = s.mean(s, x);
  std::vector<T> squares(x.begin(), x.end());
  for (T& v : squares) v = (v - mean) * (v - mean);
  return {mean, s.mean(s, squares)};
}

void append_entries(const Bags& bags, Index bag, std::vector<Entry>& entries) {
  const Index end = bags.start(bag + 1);
  for (Index position = bags.start(bag); position < end; ++position) {
    const Index row = integer_at(bags.indices, position);
    if (bags.padding_idx < 0 || row != bags.padding_idx) entries.push_back({position, row});
  }
}

template <class T>
Index winner(Values<T> column) {
  Index best = 0;
  for (Index i = 1; i < std::ssize(column); ++i) best = column[i] > column[best] ? i : best;
  return best;
}

template <class T>
void pool(const Steps<T>& s, Values<ScaledRow<T>> rows, Index divisor, Line out) {
  const Index count = std::ssize(rows);
  thread_local std::vector<T> scratch;
  scratch.assign((count + 1) * out.size + 2 * count, 0);
  T* const result = scratch.data();
  T* const scales = result + out.size;
  T* const column = scales + count;
  T* const matrix = column + count;
  for (Index r = 0; r < count; ++r) {
    s.load(rows[r].line, matrix + r * out.size);
    scales[r] = rows[r].scale;
  }
  for (Index c = 0; c < out.size && count > 0; ++c) {
    for (Index r = 0; r < count; ++r) column[r] = matrix[r * out.size + c];
    result[c] = s.dot(s, Values<T>(scales, count), Values<T>(column, count));
    if (divisor != 1) result[c] = s.divide(s, result[c], divisor);
  }
  s.store(result, out);
}

}  // namespace

template <class T>
const Steps<T>& Steps<T>::plain() {
  static constexpr Steps kPlain{
      .dtype = DType::F32,
      .grid = [](Index count, const Work& work) { work(0, count); },
      .row_bytes = [](Index row, Index pitch, Index size) { return row * pitch * size; },
      .copy = zoo::copy,
      .load = zoo::load,
      .store = zoo::store,
      .fold_integers = zoo::fold_integers,
      .sum = zoo::sum,
      .mean = [](const Steps& s, Values<T> x) { return s.divide(s, s.sum(s, x), std::ssize(x)); },
      .dot = zoo::dot,
      .divide = [](const Steps&, T value, Index count) { return value / T(count); },
      .product = zoo::product,
      .extremum = zoo::extremum,
      .share_among_ties = zoo::share_among_ties,
      .exp = [](T x) { return std::exp(x); },
      .normalizer = zoo::normalizer,
      .softmax = zoo::softmax,
      .log_softmax = zoo::log_softmax,
      .moments = zoo::moments,
      .softmax_gradient = [](T grad, T output, T total) { return output * (grad - total); },
      .inverse_deviation = [](T variance, T eps) { return 1 / std::sqrt(variance + eps); },
      .append_entries = zoo::append_entries,
      .bag_divisor = [](const Bags&, Index, Index entries) { return entries; },
      .winner = zoo::winner,
      .pool = zoo::pool};
  return kPlain;
}

template struct Steps<float>;
template struct Steps<double>;

void threaded_grid(Index count, const Work& work) {
#pragma omp parallel if (count >= kThreadedItems)
  {
    const Index thread = omp_get_thread_num();
    const Index threads = omp_get_num_threads();
    work(count * thread / threads, count * (thread + 1) / threads);
  }
}

}  // namespace assay::zoo
