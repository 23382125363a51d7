#include <cstdint>
#include <nlohmann/json.hpp>

#include "ops/intervals/evaluate.hpp"

namespace {

using namespace assay;
using Json = nlohmann::json;

// Both hold the latest answer until the next call.
intervals::Evaluation evaluation;
std::string reply;

std::uintptr_t address(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }

Json answer(std::string_view trace, const Json& request, const void* const* data) {
  std::vector<TensorView> inputs;
  for (const Json& input : request.at("inputs")) {
    inputs.push_back({data[inputs.size()], DType::F32,
                      Dims(input.at(0).get<std::vector<std::int64_t>>()),
                      Dims(input.at(1).get<std::vector<std::int64_t>>())});
  }
  evaluation = {};
  evaluation = intervals::evaluate(
      trace, inputs,
      {.case_dtype = parse_dtype(request.at("dtype").get<std::string>()).value(),
       .ftz = request.value("ftz", false),
       .tf32 = request.value("tf32", false),
       .fast_math = request.value("fast_math", false),
       .rounded_operands = request.value("rounded_operands", false),
       .logsumexp = request.value("logsumexp", false),
       .may_sample = request.value("may_sample", true)});
  Json outputs = Json::array();
  for (const Enclosure& output : evaluation.outputs) {
    outputs.push_back({std::vector<std::int64_t>(output.sizes.begin(), output.sizes.end()),
                       address(output.value.data()), address(output.low.data()),
                       address(output.high.data()), address(output.proof.data()),
                       static_cast<bool>(output.admits_index)});
  }
  return {{"outputs", outputs},
          {"ops_without_rule", evaluation.ops_without_rule},
          {"open_branch", evaluation.open_branch},
          {"has_16_bit_arithmetic", evaluation.has_16_bit_arithmetic}};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* probe_evaluate(const char* trace, std::int64_t size, const char* request,
                           const void* const* data) {
  try {
    reply = answer({trace, static_cast<std::size_t>(size)}, Json::parse(request), data).dump();
  } catch (const std::runtime_error& error) {
    reply = Json{{"error", error.what()}}.dump();
  }
  return reply.c_str();
}

bool probe_admits(std::int64_t output, std::int64_t position, std::int64_t index) {
  return evaluation.outputs[output].admits_index(position, index);
}

std::int64_t probe_group(std::int64_t output, std::int64_t position) {
  return evaluation.outputs[output].distinct_group(position);
}

std::int64_t probe_flops(const char* trace, std::int64_t size) {
  return intervals::count_flops({trace, static_cast<std::size_t>(size)});
}
}
#pragma GCC visibility pop
