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

std::string interpreter_for(const KernelOptions& options) {
  if (options.python.empty()) return "python3";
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

Subprocess host_program(const std::string& interpreter, const std::string& path,
                        const KernelOptions& options, PythonRole role) {
  static const int archive = unpack(kWorkerArchive);
  static const int library = unpack(kNativeLibrary);
  const std::string library_path = fmt::format("/proc/self/fd/{}", library);
  std::string purpose = options.timed ? "time" : options.grad ? "differentiate" : "check";
  if (role == PythonRole::Definition) purpose = "define, " + purpose;
  Subprocess program{
      .words = {interpreter, "-u", fmt::format("/proc/self/fd/{}", archive),
                std::to_string(kWorkerDescriptor), library_path, path,
                options.numpy && role == PythonRole::Kernel ? "numpy" : "torch", purpose},
      .descriptors = {{archive, archive}, {library, library}}};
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

PythonHost::PythonHost(const std::string& path, const KernelOptions& options, PythonRole role)
    : interpreter_(interpreter_for(options)) {
  try {
    process_.emplace(host_program(interpreter_, path, options, role));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}. {}", error.what(), kAdvice));
  }
}

int PythonHost::connect() const {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw UsageError(fmt::format("cannot connect to Python: {}", std::strerror(errno)));
  }
  // Sent as one short message, so that requests from several workers cannot interleave.
  // The worker's group, and the process that may attach a debugger, which is assay's main one.
  std::array<std::int32_t, 2> group{getpgrp(), Worker::has_console() ? getppid() : 0};
  const std::array descriptors{ends[1], STDERR_FILENO,
                               Worker::has_console() ? STDIN_FILENO : STDERR_FILENO};
  iovec content{group.data(), sizeof group};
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
  sendmsg(process_->channel().descriptor(), &message, MSG_NOSIGNAL);
  close(ends[1]);
  return ends[0];
}

std::string PythonHost::describe_failure() {
  return fmt::format("cannot run '{}'. {}\n{}", interpreter_, kAdvice, process_->take_output());
}

}  // namespace assay
