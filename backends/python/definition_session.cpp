#include "backends/python/definition_session.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "backends/python/session.hpp"
#include "harness/op/op.hpp"
#include "system/interrupt.hpp"

namespace assay {
namespace {

/// For importing the file, which may build an extension, and for a first call that compiles.
constexpr Seconds kImportTime{120};

/// One message, since each wakes the other process.
std::string message_of(const nlohmann::json& request, std::span<const TensorView> tensors) {
  std::string message = request.dump() + '\0';
  for (const TensorView& tensor : tensors) {
    const std::vector<std::byte> bytes = dense_bytes(tensor);
    message.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return message;
}

}  // namespace

DefinitionSession::DefinitionSession(std::string path, KernelOptions options)
    : path_(std::move(path)), options_(std::move(options)) {}

void DefinitionSession::start() {
  if (!host_) host_.emplace(path_, options_, PythonRole::Definition);
}

DefinitionSession::~DefinitionSession() { disconnect(); }

void DefinitionSession::disconnect() {
  if (owner_ == getpid() && python_ > 0) kill(python_, SIGKILL);
  if (channel_.descriptor() >= 0) close(channel_.descriptor());
  channel_ = Channel(-1);
  owner_ = python_ = -1;
  pending_.clear();
}

void DefinitionSession::give_up(const std::string& problem) {
  disconnect();
  throw DefinitionError(problem);
}

void DefinitionSession::connect() {
  disconnect();
  start();
  channel_ = Channel(host_->connect());
  owner_ = getpid();
  python_ = receive(kImportTime).at("process");
}

nlohmann::json DefinitionSession::receive(Seconds timeout) {
  Watchdog watchdog;
  while (true) {
    pollfd waiting{channel_.descriptor(), POLLIN, 0};
    if (poll(&waiting, 1, static_cast<int>(kWatchPeriod.count())) <= 0) {
      if (interrupted()) {
        disconnect();
        throw Interrupted();
      }
      if (watchdog.stalled_time() < timeout) continue;
      give_up(fmt::format("gave no result within {:.0f} s", timeout.count()));
    }
    const std::optional<std::string> message = channel_.receive();
    if (!message)
      give_up(python_ < 0 ? "has no interpreter: " + host_->describe_failure() : "was killed");
    nlohmann::json reply = nlohmann::json::parse(*message, nullptr, false);
    if (!reply.is_object()) give_up("corrupted the memory of its process");
    if (reply.contains("error")) throw DefinitionError(reply["error"].get<std::string>());
    if (reply.contains("ended")) {
      python_ = -1;
      const int signal = reply["ended"].value("signal", 0);
      give_up(fmt::format("crashed: {}\n{}",
                          signal != 0 ? strsignal(signal)
                                      : fmt::format("Python exited with status {}",
                                                    reply["ended"].value("status", 0)),
                          reply.value("stack", "")));
    }
    if (reply.contains("compiles")) {
      timeout += kImportTime;
    } else if (!reply.contains("fault")) {
      return reply;
    }
  }
}

void DefinitionSession::send(std::string message, Seconds timeout) {
  if (owner_ == getpid() && !pending_.empty()) {
    try {
      read_answer();
    } catch (const DefinitionError&) {  // NOLINT(bugprone-empty-catch): its case was given up.
    }
  }
  if (owner_ != getpid() || python_ < 0) connect();
  channel_.send(message);
  pending_ = std::move(message);
  timeout_ = timeout;
}

void DefinitionSession::ask_ahead(const nlohmann::json& request,
                                  std::span<const TensorView> tensors, Seconds timeout) {
  send(message_of(request, tensors), timeout);
}

DefinitionSession::Answer DefinitionSession::ask(const nlohmann::json& request,
                                                 std::span<const TensorView> tensors,
                                                 Seconds timeout) {
  std::string message = message_of(request, tensors);
  if (owner_ != getpid() || message != pending_) send(std::move(message), timeout);
  return read_answer();
}

DefinitionSession::Answer DefinitionSession::read_answer() {
  pending_.clear();
  Answer answer{receive(timeout_)};
  const auto read = [&](void* data, std::size_t bytes) {
    if (!channel_.receive_raw(data, bytes)) give_up("was killed");
  };
  for (const nlohmann::json& type : answer.fields.value("results", nlohmann::json::array())) {
    const OwnedTensor& result = answer.tensors.emplace_back(allocate_tensor(
        {dtype_from_python(type.at("dtype")), Dims(type.at("sizes").get<IntList>())}));
    read(result.view.data, result.view.numel() * size_of(result.view.dtype));
  }
  answer.trace.resize(answer.fields.value("trace", std::size_t{0}));
  read(answer.trace.data(), answer.trace.size());
  return answer;
}

}  // namespace assay
