#include "ops/intervals/formula.hpp"

#include <vector>

// python/assay/recorder/trace.py describes the format.
namespace assay::intervals {
namespace {

using nlohmann::json;

json list_of(const Dims& dims) { return std::vector<std::int64_t>(dims.begin(), dims.end()); }

}  // namespace

json Term::described() const {
  return {{"tensor", {storage_, list_of(sizes()), list_of(contiguous_strides(sizes())), 0}}};
}

Term Term::call(const char* op, const TensorType& result, json arguments) const {
  arguments["self"] = described();
  return formula_->call(op, result, std::move(arguments));
}

Term Term::to(DType dtype) const {
  return dtype == type_.dtype ? *this : call("_to_copy", {dtype, sizes()}, {});
}

Term Term::pow(int exponent) const { return call("pow", type_, {{"exponent", exponent}}); }

Term Term::rsqrt() const { return call("rsqrt", type_, {}); }

Term Term::row_mean() const {
  TensorType result = type_;
  result.sizes[sizes().size() - 1] = 1;
  return call("mean", result, {{"dim", list_of({-1})}});
}

Term Term::sum_to(const Dims& target) const {
  if (target == sizes()) return *this;
  const int extra = sizes().size() - target.size();
  Dims dims;
  for (int d = 0; d < sizes().size(); ++d) {
    if (d < extra || target[d - extra] != sizes()[d]) dims.push_back(d);
  }
  return call("sum", {type_.dtype, target}, {{"dim", list_of(dims)}});
}

Term Term::combine(const char* op, const Operand& other) const {
  const Term* const term = std::get_if<Term>(&other);
  if (term == nullptr) return call(op, type_, {{"other", std::get<double>(other)}});
  const bool is_longer = sizes().size() >= term->sizes().size();
  const Dims& shorter = is_longer ? term->sizes() : sizes();
  Dims result = is_longer ? sizes() : term->sizes();
  for (int d = 0; d < shorter.size(); ++d) {
    if (shorter[d] != 1) result[result.size() - shorter.size() + d] = shorter[d];
  }
  return call(op, {type_.dtype, result}, {{"other", term->described()}});
}

Term Formula::allocate(const TensorType& type) {
  storages_.push_back({names_of(type.dtype).torch_name, product(type.sizes), nullptr});
  return {*this, storages_.size() - 1, type};
}

Term Formula::input(const TensorType& type) {
  Term term = allocate(type);
  inputs_.push_back(term.described());
  return term;
}

Term Formula::empty(DType dtype) { return call("empty", {dtype, {0}}, json::object()); }

Term Formula::call(const char* op, const TensorType& result, json arguments) {
  Term term = allocate(result);
  calls_.push_back({op, op, std::move(arguments), json::array({term.described()})});
  return term;
}

std::string Formula::trace(std::span<const Term> outputs) const {
  json whole{{"storages", storages_}, {"inputs", inputs_}, {"calls", calls_}};
  for (const Term& output : outputs) whole["outputs"].push_back(output.described());
  return whole.dump() + '\0';
}

}  // namespace assay::intervals
