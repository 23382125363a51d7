#pragma once

#include <deque>
#include <optional>
#include <string>

#include "harness/kernels/support.hpp"
#include "harness/memory/lent_buffer.hpp"
#include "harness/ops/op_definition.hpp"

// `--grad` gives the cases of a backward op to a forward kernel and its autograd.
namespace assay {

bool has_sparse_gradient(const OpDefinition& backward);

/// What a forward kernel with this support can take of `backward`, if anything.
std::optional<Support> backward_support(const OpDefinition& backward, Support forward);

/// Why no forward call leads to this backward one, if none does.
std::optional<std::string> find_autograd_obstacle(const Call& backward);

/// The forward call behind a backward one. Where the backward op lacks the input that it is the
/// gradient of, this makes one up, and the same every time.
class ForwardPass {
 public:
  /// `backward` must have no obstacle, and must outlive this.
  explicit ForwardPass(const Call& backward);

  /// Its outputs have no data.
  const Call& call() const { return call_; }

  /// The parameter whose gradient is wanted.
  std::string_view variable() const { return variable_; }

 private:
  void make_up_variable(const Call& backward);

  Case spec_;
  Call call_;
  std::string_view variable_;
  std::deque<LentBuffer> made_up_;
};

}  // namespace assay
