#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/case/call.hpp"
#include "harness/memory/guarded_buffer.hpp"

namespace assay {

/// The guarded memory behind one case at a time. Its buffers are reused from case to case.
class Workspace {
 public:
  /// Lays out every operand, fills the inputs and poisons the rest. Loading a case of the same
  /// layout with the same placement gives the same addresses. `test_case` must outlive the call.
  const Call& load(const Case& test_case, Placement placement = Placement::AtEnd);

  /// The same, but with the case's negative strides, and its outputs that lie on inputs. The oracle
  /// can take neither.
  const Call& load_for_kernel(const Case& test_case, Placement placement = Placement::AtEnd);

  const Call& call() const { return call_; }

  /// Poisons the outputs again, for the next kernel.
  void reset_outputs();

  /// After a run: says which input, gap or slack has changed, if any has.
  std::optional<std::string> find_stray_write() const;

  /// Such as "4 bytes past the end of self", if `address` is in a guard of one of the operands.
  std::optional<std::string> describe_guard(const void* address) const;

 private:
  std::vector<GuardedBuffer> buffers_;
  std::vector<std::uint64_t> input_digests_;
  /// The values of each input that an output lies on, and that output.
  std::vector<std::pair<TensorView, OutputView>> shared_inputs_;
  Call call_;
};

/// The bytes of memory that loading `test_case` touches.
std::int64_t bytes_needed(const Case& test_case);

/// Fills views that someone else has allocated, one for each input of `test_case`, derived ones
/// too.
void fill_inputs(const Case& test_case, const std::vector<OutputView>& inputs);

}  // namespace assay
