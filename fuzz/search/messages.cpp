#include "fuzz/search/messages.hpp"

#include <nlohmann/json.hpp>

namespace assay {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Claims, in_place, negative_strides, concurrent_calls,
                                   every_dtype)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ElementMap, label, row_step, column_step, marks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Support, dtypes, index_dtypes, needs_contiguous_inputs,
                                   needs_contiguous_outputs, alignment, lacks, requires_present,
                                   claims)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorstElement, position, expected, got, bound)

namespace fuzz {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelClaims, spec, ops, on_gpu, simulated, device, interpreter)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Discovery, kernels, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Batch, stream, first, count, kernels, done_with_first)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestFocus, output, position, allocations)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, batch, single_case, run_mode, with_table,
                                   earlier_cases_seed, wants_test, focus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KnownEntries, entries, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Summary, status, elements, unproven_elements, sampled_elements,
                                   has_warning, has_row_alone, worst_error_share, covering, known)

void to_json(nlohmann::json& json, const Outcome& outcome) {
  const Finding& finding = outcome.finding;
  json = {outcome.summary,        outcome.after_refill,  outcome.validity,
          outcome.table,          outcome.notes,         finding.kind,
          finding.message,        finding.where,         outcome.worst_output,
          outcome.worst_position, outcome.is_about_bits, outcome.has_nonfinite};
  if (finding.worst) json.push_back(*finding.worst);
  if (finding.worst && finding.map) json.push_back(*finding.map);
}

void from_json(const nlohmann::json& json, Outcome& outcome) {
  Finding& finding = outcome.finding;
  auto field = json.begin();
  std::apply(
      [&](auto&... member) { ((field++)->get_to(member), ...); },
      std::tie(outcome.summary, outcome.after_refill, outcome.validity, outcome.table,
               outcome.notes, finding.kind, finding.message, finding.where, outcome.worst_output,
               outcome.worst_position, outcome.is_about_bits, outcome.has_nonfinite));
  if (field != json.end()) finding.worst = (field++)->get<WorstElement>();
  if (field != json.end()) finding.map = field->get<ElementMap>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, is_last, position, kernel, outcome, usage_error,
                                   debugged_process)

// CBOR, because a kernel's message need not be valid UTF-8.
template <class Message>
std::string encode(const Message& message) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(message), bytes);
  return bytes;
}

template <class Message>
Message decode(const std::string& bytes) {
  return nlohmann::json::from_cbor(bytes).get<Message>();
}

template std::string encode(const Discovery&);
template std::string encode(const Request&);
template std::string encode(const Reply&);
template Discovery decode(const std::string&);
template Request decode(const std::string&);
template Reply decode(const std::string&);

}  // namespace fuzz
}  // namespace assay
