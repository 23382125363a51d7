#pragma once

#include <deque>
#include <optional>
#include <string>

#include "harness/kernel/support.hpp"
#include "harness/memory/pooled_buffer.hpp"
#include "harness/op/op.hpp"

// `--grad` gives the cases of a backward op to a forward kernel and its autograd.
namespace assay {

/// What a forward kernel with this support can take of `backward`, if anything.
std::optional<Support> backward_support(const Op& backward, Support forward);

/// Why no forward call leads to this backward one, if none does.
std::optional<std::string> find_autograd_obstacle(const Call& backward);

/// The forward call behind a backward one. Where the backward op lacks the input that it is the
/// gradient of, the op gives a stand-in for it.
class ForwardPass {
 public:
  /// `backward` must have no obstacle, and must outlive this.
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
