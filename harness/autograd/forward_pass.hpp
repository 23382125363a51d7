#pragma once

#include <deque>
#include <optional>
#include <string>

#include "harness/kernel/support.hpp"
#include "harness/memory/pooled_buffer.hpp"
#include "harness/op/op.hpp"

// `--grad` gives the cases of a backward op to a forward kernel and its autograd.
namespace assay {

/// Which cases of `backward` a forward kernel with this support can take, if any.
std::optional<Support> backward_support(const Op& backward, Support forward);

/// The reason why autograd cannot produce this backward call, or nothing if it can.
std::optional<std::string> find_autograd_obstacle(const Call& backward);

/// The forward call that leads to a backward call. If the backward op does not take the input that
/// it is the gradient of, the op supplies a substitute (Op::stand_in_variable).
class ForwardPass {
 public:
  /// find_autograd_obstacle(backward) must be empty, and `backward` must outlive this.
  explicit ForwardPass(const Call& backward);

  /// Its outputs have no data.
  const Call& call() const { return call_; }

 private:
  void add_stand_in(const Call& backward, std::string_view name);

  Case case_;
  Call call_;
  std::deque<PooledBuffer> stand_ins_;
};

}  // namespace assay
