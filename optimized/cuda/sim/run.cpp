#include "assay/cuda_sim.hpp"
#include "base/backend.cuh"
#include "base/enqueue.hpp"

namespace assay::cuda::sim {

std::vector<LaunchRecord> run(const AnyOp& op, const Options& options) {
  return std::visit(
      [&](const auto& bound) {
        validate(bound);
        Queue queue(options);
        enqueue(bound, queue);
        return queue.finish();
      },
      op);
}

}  // namespace assay::cuda::sim
