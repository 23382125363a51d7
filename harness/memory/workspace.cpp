#include "harness/memory/workspace.hpp"

#include <fmt/format.h>

#include <utility>

#include "harness/case/in_place.hpp"
#include "harness/case/traverse.hpp"
#include "harness/op/op.hpp"
#include "system/memory_limits.hpp"

namespace assay {

namespace {

/// The same memory, with the operand's reversed dims running backwards.
OutputView reversed_view(OutputView view, const Operand& operand) {
  for (int d = 0; d < view.rank() && view.numel() > 0; ++d) {
    if (operand.is_reversed(d)) view.data = view.address((view.sizes[d] - 1) * view.strides[d]);
  }
  view.strides = operand.signed_strides();
  return view;
}

}  // namespace

const Call& Workspace::load_for_kernel(const Case& test_case, Placement placement) {
  load(test_case, placement);
  if (!has_claimed_layout(test_case)) return call_;
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    if (test_case.inputs[i].reversed == 0) continue;
    TensorView& input = call_.inputs[i];
    const std::vector<std::byte> values = dense_bytes(input);
    const OutputView view = reversed_view(buffers_[i].view(), test_case.inputs[i]);
    if (!values.empty())
      copy_elements(contiguous_view(values.data(), input.dtype, input.sizes), view);
    input = view;
    input_digests_[i] = buffers_[i].digest();
  }
  for (std::size_t i = 0; i < test_case.outputs.size(); ++i) {
    const Operand& output = test_case.outputs[i];
    call_.outputs[i] = reversed_view(call_.outputs[i], output);
    if (output.lies_on.empty()) continue;
    TensorView& input = call_.inputs[test_case.find(output.lies_on) - test_case.inputs.data()];
    shared_inputs_.emplace_back(std::exchange(input, call_.outputs[i]), call_.outputs[i]);
  }
  reset_outputs();
  return call_;
}

const Call& Workspace::load(const Case& test_case, Placement placement) {
  shared_inputs_.clear();
  if (buffers_.size() < test_case.operand_count()) buffers_.resize(test_case.operand_count());
  call_.test_case = &test_case;
  call_.inputs.clear();
  call_.outputs.clear();

  // Free the previous case's large buffers before filling any, so that two large cases are never in
  // memory together.
  for (std::size_t i = test_case.inputs.size(); i < buffers_.size(); ++i) {
    if (i < test_case.operand_count()) {
      call_.outputs.push_back(buffers_[i].place(test_case.operand(i), placement));
    } else {
      buffers_[i].release_if_large();
    }
  }
  std::vector<OutputView> inputs;
  inputs.reserve(test_case.inputs.size());
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    inputs.push_back(buffers_[i].place(test_case.inputs[i], placement));
    buffers_[i].poison(placement == Placement::AtEnd ? kNanPoison : kLargePoison, false);
    call_.inputs.push_back(inputs.back());
  }
  call_.slack.clear();
  for (std::size_t i = 0; i < test_case.operand_count(); ++i)
    call_.slack.push_back(buffers_[i].slack());
  fill_inputs(test_case, inputs);
  input_digests_.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) input_digests_.push_back(buffers_[i].digest());

  reset_outputs();
  return call_;
}

void Workspace::reset_outputs() {
  for (std::size_t i = call_.inputs.size(); i < call_.test_case->operand_count(); ++i) {
    buffers_[i].poison(kOutputPoison, true);
  }
  restore_overwritten(call_);
  for (const auto& [values, output] : shared_inputs_) copy_elements(values, output);
}

std::optional<std::string> Workspace::find_stray_write() const {
  const Case& test_case = *call_.test_case;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const bool is_input = i < test_case.inputs.size();
    if (is_input && buffers_[i].digest() == input_digests_[i]) continue;
    if (const auto place = buffers_[i].find_damaged_poison()) {
      return fmt::format("wrote {} {}", *place, operand_label(test_case, i));
    }
    if (is_input) return fmt::format("changed the input {}", operand_label(test_case, i));
  }
  return std::nullopt;
}

std::optional<std::string> Workspace::describe_guard(const void* address) const {
  for (std::size_t i = 0; call_.test_case != nullptr && i < call_.test_case->operand_count(); ++i) {
    if (const auto place = buffers_[i].describe_guard(address)) {
      return fmt::format("{} {}", *place, operand_label(*call_.test_case, i));
    }
  }
  return std::nullopt;
}

std::int64_t bytes_needed(const Case& test_case) {
  constexpr std::int64_t kPageBytes = 4096;
  // Under such a limit, pages count even if they are never touched.
  static const bool counts_gaps = mapping_limit_bytes().has_value();
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const Operand& operand = test_case.operand(i);
    const std::int64_t whole = operand.span() * size_of(operand.dtype);
    bytes +=
        is_sparse(operand) && !counts_gaps ? std::min(whole, operand.numel() * kPageBytes) : whole;
  }
  return bytes;
}

void fill_inputs(const Case& test_case, const std::vector<OutputView>& inputs) {
  const Op& op = *test_case.op;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    fill(test_case.inputs[i].values, op.index_ranges(test_case, i), inputs[i]);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!test_case.inputs[i].values.derived) continue;
    try {
      op.derive_input({&test_case, {inputs.begin(), inputs.end()}, {}}, i, inputs[i]);
    } catch (const InvalidArgument&) {  // NOLINT(bugprone-empty-catch)
      // An invalid case has no derived values. The caller reports or expects the error.
    }
  }
}

}  // namespace assay
