#include "harness/memory/workspace.hpp"

#include <fmt/format.h>

#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"

namespace assay {

const Call& Workspace::load(const Case& test_case, Placement placement) {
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
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const Operand& operand = test_case.operand(i);
    const std::int64_t whole = operand.span() * size_of(operand.dtype);
    bytes += is_sparse(operand) ? std::min(whole, operand.numel() * kPageBytes) : whole;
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
