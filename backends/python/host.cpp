#include "backends/python/host.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <span>

#include "system/usage_error.hpp"

namespace assay {
namespace {

/// The package python/assay, as a zip file that Python can run.
constexpr unsigned char kWorkerArchive[] = {
#include "python_worker.inc"
};

/// The shared library that is built from native/.
constexpr unsigned char kNativeLibrary[] = {
#include "python_native.inc"
};

constexpr std::string_view kAdvice =
    "Give --python an interpreter of version 3.9 or later, or the folder of its virtual "
    "environment.";

int borrowed_socket = -1;

std::string interpreter_for(const KernelOptions& options) {
  if (options.python.empty()) {
    // The command that pip installs names its own interpreter here.
    const char* const usual = std::getenv("ASSAY_PYTHON");
    return usual != nullptr && *usual != '\0' ? usual : "python3";
  }
  // Symbolic links are not resolved: Python finds its virtual environment from the link's location.
  const std::filesystem::path inside = std::filesystem::path(options.python) / "bin/python";
  std::error_code unreadable;
  return std::filesystem::exists(inside, unreadable) ? inside.string() : options.python;
}

int unpack(std::span<const unsigned char> bytes) {
  const int file = memfd_create("assay-python-worker", MFD_CLOEXEC);
  if (write(file, bytes.data(), bytes.size()) != std::ssize(bytes)) {
    throw UsageError(fmt::format("cannot unpack the Python worker: {}", std::strerror(errno)));
  }
  // The descriptor must not collide with kWorkerDescriptor, which the channel uses.
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, kWorkerDescriptor + 1);
  close(file);
  return moved;
}

std::array<int, 2> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) return ends;
  throw UsageError(fmt::format("cannot connect to Python: {}", std::strerror(errno)));
}

/// Sends one short message, so that requests from several processes cannot interleave.
template <std::size_t Count>
bool send_descriptors(int socket, std::string text, const std::array<int, Count>& descriptors) {
  iovec content{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptors)> control{};
  msghdr message{};
  message.msg_iov = &content;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof descriptors);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), sizeof descriptors);
  return sendmsg(socket, &message, MSG_NOSIGNAL) == std::ssize(text);
}

const char* arrays_of(const KernelOptions& options) { return options.numpy ? "numpy" : "torch"; }

/// The file, the kind of arrays and the purpose.
std::vector<std::string> host_arguments(const std::string& path, const KernelOptions& options,
                                        PythonRole role) {
  std::string purpose = options.timed ? "time" : options.grad ? "differentiate" : "check";
  if (role == PythonRole::Definition) purpose = "define, " + purpose;
  return {path, role == PythonRole::Kernel ? arrays_of(options) : "torch", purpose};
}

Subprocess python_program(const KernelOptions& options, PythonRole role,
                          const std::vector<std::string>& arguments) {
  static const int archive = unpack(kWorkerArchive);
  static const int library = unpack(kNativeLibrary);
  const std::string library_path = fmt::format("/proc/self/fd/{}", library);
  Subprocess program{
      .words = {interpreter_for(options), "-u", fmt::format("/proc/self/fd/{}", archive),
                std::to_string(kWorkerDescriptor), library_path},
      .descriptors = {{archive, archive}, {library, library}}};
  program.words.insert(program.words.end(), arguments.begin(), arguments.end());
  if (options.timed || role == PythonRole::Definition) return program;
  program.default_variables = {
      // All fuzzing workers together have more threads than cores, so idle threads must sleep.
      {"OMP_WAIT_POLICY", "passive"},
      // Blocks from malloc's thread cache would be reused without being poisoned.
      {"GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"}};
  const char* const preloaded = std::getenv("LD_PRELOAD");
  program.variables = {
      {"LD_PRELOAD", library_path + ":" + (preloaded != nullptr ? preloaded : "")}};
  return program;
}

}  // namespace

std::shared_ptr<PythonHost> PythonHost::of(const std::string& path, const KernelOptions& options,
                                           PythonRole role) {
  static std::map<std::pair<std::string, PythonRole>, std::weak_ptr<PythonHost>> hosts;
  std::shared_ptr<PythonHost> host = hosts[{path, role}].lock();
  if (!host) hosts[{path, role}] = host = std::make_shared<PythonHost>(path, options, role);
  return host;
}

WarmInterpreters* WarmInterpreters::current_ = nullptr;

WarmInterpreters::WarmInterpreters(const KernelOptions& options)
    : interpreter_(interpreter_for(options)),
      for_kernels_(
          python_program(options, PythonRole::Kernel, {"", arrays_of(options), "check", "warm"})),
      for_definitions_(python_program(options, PythonRole::Definition,
                                      {"", arrays_of(options), "define", "warm"})) {
  current_ = this;
}

WarmInterpreters::~WarmInterpreters() { current_ = nullptr; }

Worker* WarmInterpreters::find(const KernelOptions& options, PythonRole role) {
  if (current_ == nullptr || options.timed || current_->interpreter_ != interpreter_for(options))
    return nullptr;
  return role == PythonRole::Definition ? &current_->for_definitions_ : &current_->for_kernels_;
}

void WarmInterpreters::borrow(int socket) {
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  borrowed_socket = socket;
}

void WarmInterpreters::drop_output() {
  for_kernels_.take_output();
  for_definitions_.take_output();
}

PythonHost::PythonHost(const std::string& path, const KernelOptions& options, PythonRole role)
    : interpreter_(interpreter_for(options)) {
  const std::vector<std::string> arguments = host_arguments(path, options, role);
  warm_ = WarmInterpreters::find(options, role);
  const int warm_socket = warm_ != nullptr ? warm_->channel().descriptor() : borrowed_socket;
  if (warm_socket >= 0 && fork_from(warm_socket, arguments)) return;
  try {
    control_ = process_.emplace(python_program(options, role, arguments)).channel().descriptor();
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}. {}", error.what(), kAdvice));
  }
}

PythonHost::~PythonHost() {
  if (process_) return;
  close(control_);
  close(keep_alive_);
}

bool PythonHost::fork_from(int warm_socket, const std::vector<std::string>& arguments) {
  const char* const builds = std::getenv("TORCH_EXTENSIONS_DIR");
  std::string request =
      std::filesystem::current_path().string() + '\0' + (builds != nullptr ? builds : "");
  for (const std::string& argument : arguments) request += '\0' + argument;
  const std::array control = socket_pair(), keep_alive = socket_pair();
  const bool is_sent =
      send_descriptors(warm_socket, request, std::array{control[1], keep_alive[1]});
  for (const auto& ends : {control, keep_alive}) {
    close(ends[1]);
    if (!is_sent) close(ends[0]);
  }
  control_ = control[0];
  keep_alive_ = keep_alive[0];
  return is_sent;
}

int PythonHost::connect() const {
  const std::array ends = socket_pair();
  // The worker's group, and the process that may attach a debugger, which is assay's main one.
  const std::array<std::int32_t, 2> group{getpgrp(), Worker::has_console() ? getppid() : 0};
  send_descriptors(
      control_, {reinterpret_cast<const char*>(group.data()), sizeof group},
      std::array{ends[1], STDERR_FILENO, Worker::has_console() ? STDIN_FILENO : STDERR_FILENO});
  close(ends[1]);
  return ends[0];
}

std::string PythonHost::describe_failure() {
  Worker* const source = process_ ? &*process_ : warm_;
  return fmt::format("cannot run '{}'. {}\n{}", interpreter_, kAdvice,
                     source != nullptr ? source->take_output() : "");
}

}  // namespace assay
