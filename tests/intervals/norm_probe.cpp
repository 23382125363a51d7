#include <cstdint>
#include <nlohmann/json.hpp>

#include "ops/norms/formulas.hpp"

namespace {

using namespace assay;

template <class Struct>
Struct norm_from(const nlohmann::json& request) {
  const DType dtype = parse_dtype(request.at("dtype").get<std::string>()).value();
  const auto tensor = [&](const char* name) -> std::optional<TensorView> {
    if (!request.contains(name)) return std::nullopt;
    return TensorView{nullptr, dtype, Dims(request[name].get<std::vector<std::int64_t>>())};
  };
  Struct op{request.at("op") == "rms_norm" ? NormKind::Rms : NormKind::Layer,
            tensor("self").value(), tensor("weight"), tensor("bias"), request.at("eps")};
  if constexpr (std::is_same_v<Struct, NormBackward>) op.grad_out = op.self;
  return op;
}

}  // namespace

/// The trace of a built-in norm, without its last byte, which is zero. It lasts until the next
/// call.
extern "C" [[gnu::visibility("default")]] const char* probe_norm_trace(const char* text) {
  static std::string trace;
  const auto request = nlohmann::json::parse(text);
  trace = request.contains("grad_out") ? ops::norms::trace_of(norm_from<NormBackward>(request))
                                       : ops::norms::trace_of(norm_from<Norm>(request));
  return trace.c_str();
}
