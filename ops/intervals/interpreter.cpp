#include "ops/intervals/interpreter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "ops/intervals/rule.hpp"

namespace assay::intervals {
namespace {

/// SplitMix64's finaliser.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

Interval fit_to_integer(Interval x, const ElementType& type) {
  if (type.is_bool()) return is_true(x);
  if (!(x.magnitude() < kExactIntegers)) return unknown(x.value);
  if (x.low >= type.lowest && x.high <= type.largest) return x;
  if (!x.is_point() || type.bytes == 8) return unknown(x.value);
  return point(type.wrap(x.low));
}

/// Reads exact numbers from `data` into `target`. `source` counts elements.
void load_numbers(const void* data, const Layout& source, const ElementType& type, bool ftz,
                  const Array& target) {
  const bool flushes = ftz && type.min_exponent <= -126;
  const double flushed = flushes ? std::ldexp(1, type.min_exponent) : 0;
  const double exact = type.is_float() ? kInfinity : kExactIntegers;
  for_each_offset<2>({&source, &target.layout}, [&](const auto& at) {
    const double x = type.load(static_cast<const char*>(data) + at[0] * type.bytes);
    Interval& element = target.at_offset(at[1]) = point(x);
    if (std::abs(x) < flushed) element = hull(element, point(0));
    if (std::abs(x) >= exact && !type.is_float()) element = unknown(x);
  });
  target.buffer->exact_in = &type;
}

bool is_exact(const Array& array) {
  return std::ranges::all_of(array.elements(), &Interval::is_point);
}

/// For each storage, the last instruction that touches it.
std::vector<std::size_t> last_uses(const Trace& trace) {
  std::vector<std::size_t> last(trace.storages.size());
  std::size_t step = 0;
  const auto use = [&](const TensorRef& tensor) {
    if (tensor.storage >= 0) last[tensor.storage] = step;
  };
  for (const Instruction& instruction : trace.instructions) {
    for (const Argument& argument : instruction.arguments) argument.for_each_tensor(use);
    std::ranges::for_each(instruction.results, use);
    ++step;
  }
  std::ranges::for_each(trace.outputs, use);
  return last;
}

}  // namespace

std::vector<Array> Interpreter::run(std::span<const TensorView> inputs, Evaluation& findings) {
  findings_ = &findings;
  if (inputs.size() != trace_.inputs.size()) {
    throw std::runtime_error(fmt::format("the reference was recorded with {} inputs, but got {}",
                                         trace_.inputs.size(), inputs.size()));
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) load_input(trace_.inputs[i], inputs[i]);
  const std::vector<std::size_t> last_use = last_uses(trace_);
  const auto release = [&](const TensorRef& tensor) {
    if (tensor.storage >= 0 && last_use[tensor.storage] == step_) buffers_[tensor.storage].reset();
  };
  for (const Instruction& instruction : trace_.instructions) {
    try {
      execute(instruction);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(
          fmt::format("cannot derive a bound for {}: {}", instruction.schema, error.what()));
    }
    for (const Argument& argument : instruction.arguments) argument.for_each_tensor(release);
    std::ranges::for_each(instruction.results, release);
    ++step_;
  }
  std::vector<Array> outputs;
  for (const TensorRef& output : trace_.outputs) outputs.push_back(load(output));
  buffers_.clear();
  return outputs;
}

void Interpreter::load_input(const TensorRef& tensor, const TensorView& view) {
  const Layout source{{view.sizes.begin(), view.sizes.end()},
                      {view.strides.begin(), view.strides.end()}};
  if (source.sizes != tensor.layout.sizes) {
    throw std::runtime_error(
        fmt::format("the reference was recorded with an input of sizes {}, but got {}",
                    tensor.layout.sizes, source.sizes));
  }
  auto& buffer = buffers_[tensor.storage];
  if (!buffer && source.count() == trace_.storages[tensor.storage].size) {
    buffer = std::make_shared<Buffer>(source.count());
  }
  load_numbers(view.data, source, *tensor.type, settings_.ftz, load(tensor));
}

Array Interpreter::load(const TensorRef& tensor) {
  auto& buffer = buffers_.at(tensor.storage);
  if (!buffer) {
    const StorageInfo& info = trace_.storages[tensor.storage];
    const Array whole = Array::filled({info.size}, unknown(kNaN));
    if (!info.constant.empty()) {
      load_numbers(info.constant.data(), whole.layout, *info.type, settings_.ftz, whole);
    }
    buffer = whole.buffer;
  }
  return {buffer, tensor.layout};
}

void Interpreter::leave_open(std::string reason) {
  if (findings_->open_branch.empty()) findings_->open_branch = std::move(reason);
}

Array Interpreter::pick_points(const Array& array) {
  if (seed_ == 0) return array;
  const std::uint64_t key = mix(mix(seed_) + picks_++);
  return array.map([&](const Interval& x) {
    if (x.is_point() || !x.is_finite()) return x;
    // Equal values get equal noise, because a kernel rounds them the same way. But different sums
    // can all cancel to zero, and the errors of those are unrelated.
    const bool has_cancelled = x.low < 0 && x.high > 0;
    const std::uint64_t bits =
        mix(key ^ std::bit_cast<std::uint64_t>(has_cancelled ? x.high : x.value));
    const double noise = static_cast<double>(bits >> 11) * 0x1p-52 - 1;
    const double picked = x.value + kNoiseGain * noise * x.radius();
    return point(std::clamp(picked, x.low >= 0 ? 0 : -kInfinity, x.high <= 0 ? 0 : kInfinity));
  });
}

void Interpreter::execute(const Instruction& instruction) {
  const Call call(instruction, *this);
  const Rule* rule = find_rule(instruction.op);
  Results results;
  try {
    if (rule != nullptr) results = rule->apply(call);
  } catch (const NotCovered&) {
    rule = nullptr;
  }
  if (rule == nullptr) results = run_without_rule(call, seed_ != 0);
  if (rule == nullptr && !std::ranges::all_of(results, is_exact)) {
    const std::string name = instruction.schema.substr(0, instruction.schema.find('.'));
    auto& names = findings_->ops_without_rule;
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  const bool rounds = rule == nullptr || rule->kind == Rule::Kind::Rounds;
  if ((rounds || call.has("ends_fused_op")) && call.type().is_narrow())
    findings_->has_16_bit_arithmetic = true;
  for (std::size_t k = 0; k < results.size(); ++k) {
    const TensorRef& tensor = instruction.results.at(k);
    if (tensor.storage < 0) continue;
    if (rounds && !tensor.type->is_float()) {
      results[k] = results[k].map([&](Interval x) { return fit_to_integer(x, *tensor.type); });
    }
    store(tensor, results[k]);
  }
}

void Interpreter::store(const TensorRef& tensor, const Array& array) {
  if (array.count() != tensor.layout.count()) {
    throw std::runtime_error("its rule gives another size than PyTorch did");
  }
  auto& buffer = buffers_[tensor.storage];
  const std::int64_t size = trace_.storages[tensor.storage].size;
  if (tensor.layout.is_dense() && array.count() == size) {
    const bool is_whole = array.layout.is_dense() && array.buffer->size == size;
    buffer = is_whole ? array.buffer : array.copy().buffer;
    if (const auto choices = array.buffer->choices; choices && !is_whole) {
      const Layout& from = array.layout;
      buffer->choices = std::make_shared<Choices>(
          [=](std::int64_t at, std::int64_t i) { return choices->admits(from.offset_of(at), i); },
          [=](std::int64_t at) { return choices->group(from.offset_of(at)); });
    }
    return;
  }
  load(tensor);
  // Storages share a buffer after a copy, until one of them is written.
  if (buffer.use_count() > 1) buffer = Array{buffer, {{size}, {1}}}.copy().buffer;
  buffer->choices.reset();
  buffer->exact_in = nullptr;
  const Array source = array.dense();
  const Interval* next = source.elements().data();
  Array{buffer, tensor.layout}.for_each([&](Interval& x) { x = *next++; });
}

}  // namespace assay::intervals
