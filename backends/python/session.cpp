#include "backends/python/session.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstring>
#include <tuple>
#include <utility>

#include "harness/kernel/kernel.hpp"
#include "system/usage_error.hpp"

namespace assay {

using nlohmann::json;

namespace {

/// Takes on the mode that a call has left in Python, so that it is judged as for any other kernel.
void set_float_mode(std::uint64_t bits) {
  femode_t mode{};
  std::memcpy(&mode, &bits, sizeof mode);
  fesetmode(&mode);
}

}  // namespace

DType dtype_from_python(const std::string& name) {
  const auto* const found = std::ranges::find(kDTypeNames, name, &DTypeNames::torch_name);
  if (found == kDTypeNames.end()) throw std::logic_error("Python has sent the dtype " + name);
  return found->dtype;
}

json problems_in(const KernelOptions& options) {
  json all = json::array(), named = json::array();
  for (const std::string& description : options.descriptions) {
    for (const json& op : json::parse(description)) {
      if (!op.contains("problem")) continue;
      all.push_back(op["problem"]);
      if (std::ranges::count(options.ops, op.at("name").get<std::string>()) > 0)
        named.push_back(op["problem"]);
    }
  }
  return named.empty() ? all : named;
}

std::shared_ptr<PythonHost> host_for(const std::string& path, const KernelOptions& options,
                                     PythonRole role) {
  // CUDA cannot be used after a fork from a process that has touched it, as many imports do. A host
  // for timing is a new interpreter, and forks before it imports anything but torch.
  KernelOptions for_host = options;
  for_host.timed = options.timed || !options.device.empty();
  return PythonHost::of(path, for_host, role);
}

std::shared_ptr<PythonSession> PythonSession::of(const std::string& path,
                                                 const KernelOptions& options, PythonRole role,
                                                 PythonFile file) {
  using Key = std::tuple<std::string, PythonRole, std::string>;
  static std::map<Key, std::weak_ptr<PythonSession>> sessions;
  std::weak_ptr<PythonSession>& known = sessions[{path, role, options.device}];
  std::shared_ptr<PythonSession> session = known.lock();
  if (!session) known = session = std::make_shared<PythonSession>(path, options, role, file);
  return session;
}

PythonSession::PythonSession(const std::string& path, const KernelOptions& options, PythonRole role,
                             PythonFile file)
    : path_(path), host_(host_for(path, options, role)), channel_(host_->connect()) {
  share_guarded_buffers();
  std::vector<std::string_view> dtypes;
  for (const DTypeNames& names : kDTypeNames) dtypes.push_back(names.torch_name);
  const json problems = problems_in(options);
  // Most answers compile their kernels when they are imported.
  Worker::announce_set_up(!problems.empty());
  const json reply = ask({{"action", "start"},
                          {"problems", problems},
                          {"dtypes", dtypes},
                          {"device", options.device},
                          {"is_timed", options.timed},
                          {"is_library", file == PythonFile::TorchLibrary}});
  Worker::announce_set_up(false);
  process_ = reply.at("process");
  if (!options.device.empty()) {
    const auto measure_copy = [this](std::int64_t bytes) -> double {
      return ask({{"action", "measure_copy"}, {"size", bytes}}).at("gigabytes_per_second");
    };
    device_ = {reply.at("device"), measure_copy, [this] { ask({{"action", "time_by_events"}}); }};
    // A device's libraries load or compile each kernel on its first call.
    Worker::announce_compiler();
  }
  if (role == PythonRole::Kernel && file == PythonFile::Source) {
    interpreter_.description = ask({{"action", "find_interpreter"},
                                    {"is_asked_for", options.interpret},
                                    {"skips_slow_cases", options.skips_slow_cases}})
                                   .at("description");
  }
  Worker::count_memory_of(process_);
  is_loaded_ = true;
}

PythonSession::~PythonSession() { close(channel_.descriptor()); }

json PythonSession::ask(const json& request) {
  if (std::exchange(is_suspended_, false)) kill(process_, SIGCONT);
  if (!unmapped_.empty()) map_new_regions();
  return exchange(request);
}

void PythonSession::suspend() { is_suspended_ = kill(process_, SIGSTOP) == 0; }

json PythonSession::exchange(const json& request) {
  channel_.send(request.dump(-1, ' ', false, json::error_handler_t::replace));
  while (const std::optional<std::string> message = channel_.receive()) {
    json reply = json::parse(*message, nullptr, false);
    if (!reply.is_object()) {
      throw FatalFault(FailureKind::Memory, "corrupted the memory of its process");
    }
    if (reply.contains("fatal")) {
      throw FatalFault(parse_failure_kind(reply["kind"].get<std::string>()).value(),
                       reply["fatal"]);
    }
    if (reply.contains("stray_write")) {
      throw FatalFault(FailureKind::Memory, "wrote " + reply["stray_write"].get<std::string>());
    }
    if (reply.contains("configs")) {
      interpreter_.configs = reply["configs"];
      interpreter_.config = reply["config"];
    }
    if (reply.contains("float_mode") && request["action"] == "call")
      set_float_mode(reply["float_mode"]);
    if (reply.contains("fault")) {
      fault_ = reply["fault"];
      faulty_place_ = reply["place"];
    } else if (reply.contains("debugs")) {
      Worker::announce_debugger();
    } else if (reply.contains("compiles")) {
      Worker::announce_compiler();
    } else if (reply.contains("sets_up")) {
      Worker::announce_set_up(reply["sets_up"]);
    } else if (reply.contains("ended")) {
      if (const std::string stack = reply["stack"]; !stack.empty()) {
        std::fprintf(stderr, "Python's stack, innermost first:\n%s", stack.c_str());
      }
      if (!faulty_place_.empty())
        throw FatalFault(FailureKind::Memory, "read or wrote " + faulty_place_);
      die_like_python(reply["ended"].value("signal", 0), reply["ended"].value("status", 0));
    } else if (reply.contains("declined")) {
      throw Declined(reply["declined"].get<std::string>());
    } else if (reply.contains("error")) {
      throw std::runtime_error(reply["error"].get<std::string>());
    } else {
      return reply;
    }
  }
  if (!is_loaded_) throw UsageError(host_->describe_failure());
  die_like_python(SIGKILL, 0);
}

void PythonSession::die_like_python(int signal, int status) const {
  if (!is_loaded_) {
    std::fprintf(stderr, "Python ended while it imported %s.\n", path_.c_str());
  }
  for (const auto& [id, mapped] : mapped_) {
    const SharedRegion& region = mapped.region;
    const auto offset = static_cast<std::int64_t>(fault_ - mapped.address_in_python);
    if (offset < -region.guard_bytes || offset >= region.bytes + region.guard_bytes) continue;
    static_cast<void>(*reinterpret_cast<const volatile char*>(region.begin + offset));
  }
  if (signal != 0) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
  _exit(status);
}

json PythonSession::describe(const TensorView& view) {
  const SharedRegion* const region = find_shared_region(view.data);
  if (region == nullptr) throw std::logic_error("an operand is not in shared memory");
  if (mapped_.try_emplace(region->id, Mapped{*region}).second) unmapped_.push_back(region->id);
  return {{"region", region->id},
          {"start", static_cast<const std::byte*>(view.data) - region->begin},
          {"dtype", names_of(view.dtype).torch_name},
          {"sizes", IntList(view.sizes.begin(), view.sizes.end())},
          {"strides", IntList(view.strides.begin(), view.strides.end())}};
}

void PythonSession::map_new_regions() {
  json request{{"action", "map"}, {"drop", json::array()}, {"add", json::array()}};
  std::erase_if(mapped_, [&](const auto& entry) {
    const SharedRegion* const current = find_shared_region(entry.second.region.begin);
    if (current != nullptr && current->id == entry.first) return false;
    request["drop"].push_back(entry.first);
    return true;
  });
  std::vector<std::uint64_t> ids = std::exchange(unmapped_, {});
  std::erase_if(ids, [&](std::uint64_t id) { return !mapped_.contains(id); });
  for (const std::uint64_t id : ids) {
    const SharedRegion& region = mapped_.at(id).region;
    request["add"].push_back({{"id", id},
                              {"path", region.path},
                              {"offset", region.file_offset},
                              {"size", region.bytes},
                              {"guard", region.guard_bytes},
                              {"read_only", region.read_only_bytes}});
  }
  const json addresses = exchange(request).at("addresses");
  for (std::size_t i = 0; i < ids.size(); ++i) mapped_.at(ids[i]).address_in_python = addresses[i];
}

std::vector<OwnedTensor> PythonSession::receive_results(const json& reply) {
  std::vector<OwnedTensor> results;
  for (const json& type : reply.at("results")) {
    const DType dtype = dtype_from_python(type.at("dtype"));
    const OutputView& view =
        results.emplace_back(allocate_tensor({dtype, Dims(type.at("sizes").get<IntList>())})).view;
    if (!channel_.receive_raw(view.data, view.numel() * size_of(dtype)))
      die_like_python(SIGKILL, 0);
  }
  return results;
}

}  // namespace assay
