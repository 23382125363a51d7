#include "assay/cuda.hpp"
#include "gpu/queue.hpp"

#define ASSAY_BACKEND gpu
#include "base/enqueue.hpp"

namespace assay::cuda {
namespace {

template <class Op>
void submit(const Op& op, const Context& context) {
  validate(op);
  gpu::Queue queue(context);
  gpu::enqueue(op, queue);
}

}  // namespace

#define DEFINE_RUN(Op) \
  void run(const Op& op, const Context& context) { submit(op, context); }
ASSAY_FOR_EACH_OP(DEFINE_RUN)

}  // namespace assay::cuda
