#include "bench/timing/protocol.hpp"

#include <nlohmann/json.hpp>

#include "system/usage_error.hpp"

// In the namespace of the types, where the JSON library looks for them. Static, so that they cannot
// clash with the report's own conversions.
namespace assay {

using Json = nlohmann::json;

// NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type.
#define ASSAY_MESSAGE_PART(Type, ...)                                         \
  static void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))  \
  }                                                                           \
  static void from_json(const Json& json, Type& value) {                      \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(ASSAY_READ_MEMBER, __VA_ARGS__)) \
  }
#define ASSAY_READ_MEMBER(name) read_member(json, #name, value.name);
// NOLINTEND(bugprone-macro-parentheses)

template <class T>
static void read_member(const Json& json, const char* name, T& value) {
  if (json.contains(name)) json[name].get_to(value);
}

template <class T>
static void read_member(const Json& json, const char* name, std::optional<T>& value) {
  if (json.contains(name)) json[name].get_to(value.emplace());
}

static void to_json(Json& json, FailureKind kind) { json = name_of(kind); }
static void from_json(const Json& json, FailureKind& kind) {
  kind = parse_failure_kind(json.get<std::string>()).value_or(FailureKind::Error);
}

ASSAY_MESSAGE_PART(WorstElement, position, expected, got, bound)
ASSAY_MESSAGE_PART(ElementMap, label, row_step, column_step, marks)
ASSAY_MESSAGE_PART(Allowances, strict, ftz, signed_zero, tf32, fast_math, rounded_operands,
                   logsumexp, rtol, atol, special_values)
ASSAY_MESSAGE_PART(Support, dtypes, index_dtypes, needs_contiguous_inputs, needs_contiguous_outputs,
                   alignment, lacks, requires_present)
ASSAY_MESSAGE_PART(KernelOptions, ops, python, numpy, narrowing, definitions, descriptions,
                   bound_names, compared_ops, device, interpret)
ASSAY_MESSAGE_PART(Finding, kind, message, where)

namespace bench {

ASSAY_MESSAGE_PART(MemoryLayout, offsets, input_bytes, bytes)
ASSAY_MESSAGE_PART(Burst, first_slot, warm_calls, calls)
ASSAY_MESSAGE_PART(Traffic, read_bytes, written_bytes, working_set_bytes, flops)
ASSAY_MESSAGE_PART(KernelInfo, spec, ops, on_gpu, device, is_peer)
ASSAY_MESSAGE_PART(WorkloadInfo, name, family, op, dtype, case_text)
ASSAY_MESSAGE_PART(Request, action, version, kernels, known_files, allowances, suite, case_text,
                   memory, layout, kernel, threads, cpu, burst, gpu_peers, declared_peers,
                   kernel_options, where, peers, takes_notices)
ASSAY_MESSAGE_PART(Reply, error, declined, known_reason, process_id, kernels, workloads, traffic,
                   seconds, gigabytes_per_second, is_fatal, is_loose, proves_nothing, case_text,
                   files, is_timed_by_events, waits_for_host, launch_seconds, is_notice,
                   is_setting_up)

namespace {

/// A kernel's message may hold any bytes.
std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <class Read>
auto decode(std::string_view message, const Read& read) {
  try {
    return read(Json::parse(message));
  } catch (const Json::exception& error) {
    throw UsageError(std::string("a malformed message between timing processes: ") + error.what());
  }
}

}  // namespace

std::string encode(const Request& request) { return dump(request); }

std::string encode(const Reply& reply) {
  Json json = reply;
  if (reply.finding) json["finding"] = *reply.finding;
  if (reply.finding && reply.finding->worst) json["finding"]["worst"] = *reply.finding->worst;
  if (reply.finding && reply.finding->map) json["finding"]["map"] = *reply.finding->map;
  return dump(json);
}

Request decode_request(std::string_view message) {
  return decode(message, [](const Json& json) { return json.get<Request>(); });
}

Reply decode_reply(std::string_view message) {
  return decode(message, [](const Json& json) {
    Reply reply = json;
    read_member(json, "finding", reply.finding);
    if (reply.finding) read_member(json["finding"], "worst", reply.finding->worst);
    if (reply.finding) read_member(json["finding"], "map", reply.finding->map);
    return reply;
  });
}

}  // namespace bench
}  // namespace assay
