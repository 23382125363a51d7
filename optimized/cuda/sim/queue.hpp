#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "assay/cuda_context.hpp"
#include "assay/cuda_sim_types.hpp"
#include "assay/view.hpp"

namespace assay::cuda::sim {

struct Device;

/// Adds a kernel to `kernel_variants()`, and returns its position.
std::size_t register_kernel(const std::type_info& type);

/// It is initialised at start-up for every kernel that some code could launch.
template <class Kernel>
inline const std::size_t kVariant = register_kernel(typeid(Kernel));

/// The simulator's counterpart of gpu/queue.hpp. A launch runs to its end before it returns.
class Queue {
 public:
  explicit Queue(const Options& options = {});
  ~Queue();

  char* input(const TensorView& view);
  char* output(const OutputView& view);
  ErrorFlag* errors() const;
  int processors() const;
  char* allocate(std::int64_t count, std::int64_t element_size);

  template <class Kernel>
  void launch(const Kernel& kernel, std::int64_t blocks) {
    static_assert(std::is_trivially_copyable_v<Kernel>, "a kernel's arguments are copied as bytes");
    run({kVariant<Kernel>, blocks, Kernel::kThreads, Kernel::kSharedBytes, sizeof(Kernel)},
        std::cref(kernel));
  }

  /// Throws InvalidArgument if the error flag was raised, and otherwise a Fault if there was a
  /// race. Bad offsets may make bags overlap, and the outputs are unspecified then.
  std::vector<LaunchRecord> finish();

 private:
  struct Launch {
    std::size_t variant;
    std::int64_t blocks;
    int threads;
    std::size_t shared_bytes;
    std::size_t argument_bytes;
  };

  void run(const Launch& launch, const std::function<void()>& kernel);

  std::unique_ptr<Device> device_;
};

}  // namespace assay::cuda::sim
