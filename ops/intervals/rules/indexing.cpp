// gather and scatter. The recorder writes all other indexing in terms of these two.

#include "ops/intervals/rule.hpp"
#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

/// The elements of a tensor that an index tensor addresses along one dim.
class Addressing {
 public:
  Addressing(const Call& call, const Layout& target)
      : index_(call.read("index")), base_{index_.sizes(), target.strides, target.offset} {
    base_.strides.resize(base_.sizes.size());
    if (target.rank() == 0) return;
    const int dim = target.wrap(call.integer("dim"));
    length_ = target.sizes[dim];
    stride_ = target.strides[dim];
    if (base_.rank() > 0) base_.strides[dim] = 0;
  }

  const Layout& index() const { return index_.layout; }
  /// Where index 0 points, for each element of the index.
  const Layout& base() const { return base_; }
  bool is_certain(std::int64_t at) const { return index_.at_offset(at).is_point(); }

  /// How far from the base the plain f64 run points.
  std::int64_t step(std::int64_t at) const {
    const double index = index_.at_offset(at).value;
    if (index >= 0 && index < length_) return static_cast<std::int64_t>(index) * stride_;
    if (is_certain(at) || length_ == 0) throw std::runtime_error("an index is out of range");
    return 0;
  }

  /// Visits each other step that a right kernel may take.
  template <class Visit>
  void for_each_other_step(std::int64_t at, Visit visit) const {
    const Interval& index = index_.at_offset(at);
    const Choices* choices = index_.buffer->choices.get();
    const auto last = static_cast<std::int64_t>(std::min<double>(index.high, length_ - 1));
    for (auto i = static_cast<std::int64_t>(std::max(index.low, 0.0)); i <= last; ++i) {
      if (i != index.value && (choices == nullptr || choices->admits(at, i))) visit(i * stride_);
    }
  }

 private:
  Array index_;
  Layout base_;
  std::int64_t length_ = 1;
  std::int64_t stride_ = 0;
};

Results gather(const Call& call) {
  const Array self = call.pass("self");
  const Addressing addressing(call, self.layout);
  const Array result = Array::empty(call.sizes());
  Interval* out = result.elements().data();
  for_each_offset<2>({&addressing.index(), &addressing.base()}, [&](const auto& at) {
    Interval& x = *out++ = self.at_offset(at[1] + addressing.step(at[0]));
    if (addressing.is_certain(at[0])) return;
    addressing.for_each_other_step(
        at[0], [&](std::int64_t step) { x = hull(x, self.at_offset(at[1] + step)); });
  });
  return {result};
}

/// How a write happens.
enum class Write : std::uint8_t { Surely, InPlainRun, Perhaps };

/// Calls `visit(offset, element, write)` for each write into the dense `result`.
template <class Visit>
void for_each_write(const Call& call, const Array& result, const Array& source, Visit visit) {
  const Addressing addressing(call, result.layout);
  Layout from{addressing.index().sizes, source.layout.strides, source.layout.offset};
  from.strides.resize(from.sizes.size());
  for_each_offset<3>({&addressing.index(), &addressing.base(), &from}, [&](const auto& at) {
    const Interval& x = source.at_offset(at[2]);
    const bool is_certain = addressing.is_certain(at[0]);
    visit(at[1] + addressing.step(at[0]), x, is_certain ? Write::Surely : Write::InPlainRun);
    if (is_certain) return;
    addressing.for_each_other_step(
        at[0], [&](std::int64_t step) { visit(at[1] + step, x, Write::Perhaps); });
  });
}

const Argument& source_of(const Call& call) { return call[call.has("src") ? "src" : "value"]; }

/// Of several writes to one element, any may be the last.
Results scatter_over(const Call& call) {
  const Array result = call.pass("self").copy();
  const Array source = call.pass(source_of(call));
  std::vector<bool> is_written(result.count());
  for_each_write(call, result, source, [&](std::int64_t at, const Interval& x, Write write) {
    if (write != Write::Surely) return;
    result.at_offset(at) = is_written[at] ? hull(x, result.at_offset(at)) : x;
    is_written[at] = true;
  });
  for_each_write(call, result, source, [&](std::int64_t at, const Interval& x, Write write) {
    Interval& y = result.at_offset(at);
    y = write == Write::Perhaps ? hull(y, x) : hull(x, y);
  });
  return {result};
}

Results scatter_add(const Call& call) {
  const Array result = call.read("self").copy();
  std::vector<Sum> sums(result.count());
  for (std::int64_t i = 0; i < std::ssize(sums); ++i) sums[i].add(result.at_offset(i));
  for_each_write(call, result, call.read(source_of(call)),
                 [&](std::int64_t at, const Interval& x, Write write) {
                   if (write == Write::Surely) return sums[at].add(x);
                   sums[at].add(write == Write::Perhaps ? hull(point(0), x) : hull(x, point(0)));
                 });
  std::ranges::transform(sums, result.elements().begin(), [&](const Sum& sum) {
    return sum.total(call.arithmetic, call.instruction.is_scaled());
  });
  return {result};
}

Results scatter(const Call& call) {
  const std::string& reduce = call["reduce"].text;
  if (reduce.empty()) return scatter_over(call);
  if (reduce == "add" || reduce == "sum") return scatter_add(call);
  const Array result = call.read("self").copy();
  for_each_write(call, result, call.read(source_of(call)),
                 [&](std::int64_t at, const Interval& x, Write write) {
                   Interval& y = result.at_offset(at);
                   const Interval next = reduce == "amax"   ? maximum(y, x)
                                         : reduce == "amin" ? minimum(y, x)
                                                            : multiply(call.arithmetic, y, x);
                   if (write == Write::Surely) {
                     y = next;
                   } else {
                     y = write == Write::Perhaps ? hull(y, next) : hull(next, y);
                   }
                 });
  return {result};
}

}  // namespace

void add_indexing_rules(RuleTable& rules) {
  rules["gather"] = {Rule::Kind::Exact, gather};
  rules["scatter"] = {Rule::Kind::Exact, scatter};
  rules["scatter_add"] = {Rule::Kind::Rounds, scatter_add};
  rules["scatter_reduce"] = {Rule::Kind::Rounds, scatter};
}

}  // namespace assay::intervals
