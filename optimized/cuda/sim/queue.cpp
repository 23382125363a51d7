#include "sim/queue.hpp"

#include <fmt/format.h>

#include <boost/core/demangle.hpp>
#include <mutex>

#include "assay/cuda_sim.hpp"
#include "sim/device.hpp"
#include "sim/intrinsics.hpp"

namespace assay::cuda::sim {
namespace {

std::vector<std::string>& variants() {
  static std::vector<std::string> names;
  return names;
}

/// State that is reused between ops, because creating the fibers costs more than most cases. It is
/// never destroyed, since that would unwind the stacks of suspended fibers.
struct Hardware {
  std::mutex in_use;
  Clock clock;
  Block block{clock};
};

Hardware& hardware() {
  static auto* const instance = new Hardware;
  return *instance;
}

void check_limit(const std::string& kernel, const char* what, std::int64_t value,
                 std::int64_t least, std::int64_t most) {
  if (value >= least && value <= most) return;
  throw Fault(FaultKind::LaunchLimit, fmt::format("{} is launched with {} {}, outside {} to {}",
                                                  kernel, value, what, least, most));
}

ErrorFlag& flag_on_host(Device& device) {
  return *static_cast<ErrorFlag*>(Memory::host_address(device.error_flag));
}

}  // namespace

std::size_t register_kernel(const std::type_info& type) {
  std::string name = boost::core::demangle(type.name());
  const auto replace = [&](std::string_view from, std::string_view to) {
    for (std::size_t at = 0; (at = name.find(from)) != std::string::npos;)
      name.replace(at, from.size(), to);
  };
  for (const char* noise : {"assay::cuda::", "sim::", "(anonymous namespace)::"})
    replace(noise, "");
  replace("(Shape)0", "ShortRows");
  replace("(Shape)1", "Rows");
  replace("(Shape)2", "Columns");
  variants().push_back(name);
  return variants().size() - 1;
}

const std::vector<std::string>& kernel_variants() { return variants(); }

Device::Device(const Options& chosen)
    : options(chosen), block(hardware().block), memory(hardware().clock) {
  if (options.counts_sectors) sectors.emplace();
  error_flag = memory.allocate(sizeof(ErrorFlag) / 4, 4, Role::Flag);
  flag_on_host(*this) = {};
  hardware().in_use.lock();
  if (hardware().clock.needs_reset()) hardware().clock.reset();
  hooks::wants_skips = options.counts_sectors;
  current = this;
}

Device::~Device() {
  current = nullptr;
  hardware().in_use.unlock();
}

Queue::Queue(const Options& options) : device_(std::make_unique<Device>(options)) {}
Queue::~Queue() = default;

char* Queue::input(const TensorView& view) { return device_->memory.map(view, Role::Input); }
char* Queue::output(const OutputView& view) { return device_->memory.map(view, Role::Output); }
ErrorFlag* Queue::errors() const { return reinterpret_cast<ErrorFlag*>(device_->error_flag); }
int Queue::processors() const { return device_->options.processors; }

char* in_place(Queue& /*queue*/, const OutputView& view) {
  return Device::current->memory.map(view, Role::InPlace);
}

char* Queue::allocate(std::int64_t count, std::int64_t element_size) {
  return device_->memory.allocate(count, element_size, Role::Scratch);
}

void Queue::run(const Launch& launch, const std::function<void()>& kernel) {
  const std::string& name = variants().at(launch.variant);
  check_limit(name, "blocks", launch.blocks, 1, (std::int64_t{1} << 31) - 1);
  check_limit(name, "threads", launch.threads, 1, kMostThreads);
  check_limit(name, "bytes of shared memory", launch.shared_bytes, 0, 48 << 10);
  check_limit(name, "bytes of arguments", launch.argument_bytes, 0, 32764);

  Device& device = *device_;
  device.blocks = launch.blocks;
  device.threads = launch.threads;
  // Shared memory is tracked in the words that its banks hold.
  device.shared = device.memory.allocate(divide_up(launch.shared_bytes, 4), 4, Role::Shared);
  LaunchRecord& record = device.launches.emplace_back(launch.variant, launch.blocks);
  hardware().clock.start_launch();
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a case must replay in the same order.
  std::minstd_rand random(device.launches.size() * 7919);
  const Permutation blocks(device.options.order, launch.blocks, random);
  const auto place = [&] { return fmt::format("in block {} of {}", device.block_number, name); };
  for (std::int64_t turn = 0; turn < launch.blocks; ++turn) {
    device.block_number = blocks[turn];
    try {
      device.block.run(kernel, launch.threads, device.options.order, random);
    } catch (const Fault& fault) {
      throw Fault(fault.kind(),
                  fmt::format("{}, thread {} {}", place(), device.block.thread(), fault.what()));
    }
    if (device.memory.race && !device.race)
      device.race = fmt::format("a race {}: {}", place(), *device.memory.race);
    if (device.sectors) device.sectors->finish_block(record);
  }
}

std::vector<LaunchRecord> Queue::finish() {
  throw_if_raised(flag_on_host(*device_));
  if (device_->race) throw Fault(FaultKind::Race, *device_->race);
  return std::move(device_->launches);
}

}  // namespace assay::cuda::sim
