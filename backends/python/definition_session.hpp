#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "backends/python/host.hpp"
#include "harness/memory/owned_tensor.hpp"

namespace assay {

/// The Python process that holds one `--define` file, or the catalogue.
/// python/assay/worker/definition_server.py answers its requests. Each process that uses this
/// object gets a Python process of its own.
class DefinitionSession {
 public:
  struct Answer {
    nlohmann::json fields;
    std::vector<OwnedTensor> tensors;
    std::string trace;
  };

  DefinitionSession(std::string path, KernelOptions options);
  DefinitionSession(const DefinitionSession&) = delete;
  DefinitionSession& operator=(const DefinitionSession&) = delete;
  ~DefinitionSession();

  /// Starts to import the file, which otherwise waits for the first request. Forks share the
  /// import.
  void start();
  /// For a session that was made before the command line was read. They apply when it starts.
  void set_options(KernelOptions options) { options_ = std::move(options); }

  const std::string& path() const { return path_; }

  /// Sends copies of `tensors` after the request. Throws DefinitionError if the user's code raises,
  /// crashes or takes longer than `timeout`. Its message has no subject, as in "raised: ...".
  Answer ask(const nlohmann::json& request, std::span<const TensorView> tensors, Seconds timeout);

  /// Sends a request and does not wait. If the next `ask` is the same, it gets this one's answer.
  void ask_ahead(const nlohmann::json& request, std::span<const TensorView> tensors,
                 Seconds timeout);

 private:
  void send(std::string message, Seconds timeout);
  Answer read_answer();
  void connect();
  void disconnect();
  nlohmann::json receive(Seconds timeout);
  [[noreturn]] void give_up(const std::string& problem);

  std::string path_;
  KernelOptions options_;
  std::optional<PythonHost> host_;
  Channel channel_{-1};
  std::string pending_;  ///< The request whose answer has not been read, if any.
  Seconds timeout_{};    ///< Of that request.
  pid_t owner_ = -1;     ///< The process that has connected. A fork must not use its channel.
  pid_t python_ = -1;    ///< The process at the other end.
};

}  // namespace assay
