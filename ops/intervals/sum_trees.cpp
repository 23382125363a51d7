#include "ops/intervals/sum_trees.hpp"

#include <ranges>

#include "ops/intervals/rule.hpp"

namespace assay::intervals {
namespace {

bool is_addition(const Instruction& instruction) {
  return instruction.op == "add" || instruction.op == "sub";
}

/// Whether the instruction only copies its operand, or scales it by a number.
bool keeps_terms(const Instruction& instruction, const Argument& operand) {
  if (instruction.op == "mul" || instruction.op == "div") {
    return operand.name == "self" && !instruction["other"].is_tensor() &&
           instruction["rounding_mode"].text.empty();
  }
  const bool is_source = (instruction.op == "copy" && operand.name == "src") ||
                         (instruction.op == "clone" && operand.name == "self");
  return is_source && operand.tensor.type == instruction.results.at(0).type;
}

/// 0 if the instruction is no sum or product.
std::int64_t own_terms(const Instruction& instruction) {
  if (instruction.op != "sum") return terms_of_product(instruction);
  return instruction["self"].tensor.layout.count() /
         std::max<std::int64_t>(instruction.results.at(0).layout.count(), 1);
}

/// What `reader`, whose own scaling is known, multiplies its `operand` by.
Scaling scaling_by(const Instruction& reader, const Argument& operand, bool exp_scales) {
  const std::string& op = reader.op;
  const Argument& other = reader[operand.name == "self" ? "other" : "self"];
  if ((op == "mul" && other.tensor != operand.tensor) || (op == "div" && operand.name == "self")) {
    return other.tensor.layout.rank() == 0 ? Scaling::ByNumber : Scaling::ByTensor;
  }
  if (exp_scales && (op == "exp" || op == "exp2")) return Scaling::ByTensor;
  const bool passes_on = is_addition(reader) || op == "neg" || op == "clone" || op == "_to_copy" ||
                         (op == "copy" && operand.name == "src");
  return passes_on ? reader.scaling : Scaling::None;
}

}  // namespace

void find_scalings(Trace& trace, bool exp_scales) {
  std::vector<Scaling> of_storage(trace.storages.size(), Scaling::None);
  for (Instruction& instruction : trace.instructions | std::views::reverse) {
    for (const TensorRef& result : instruction.results) {
      if (result.storage < 0) continue;
      instruction.scaling = std::max(instruction.scaling, of_storage[result.storage]);
    }
    for (const Argument& operand : instruction.arguments) {
      if (!operand.is_tensor() || !operand.tensor.type->is_float()) continue;
      Scaling& scaling = of_storage[operand.tensor.storage];
      scaling = std::max(scaling, scaling_by(instruction, operand, exp_scales));
    }
  }
}

void find_sum_trees(Trace& trace) {
  std::vector<Instruction>& code = trace.instructions;
  const auto count = static_cast<std::int64_t>(code.size());
  std::vector<std::int64_t> writer(trace.storages.size(), -1);
  const auto note_writes = [&](std::int64_t step) {
    for (const TensorRef& result : code[step].results) {
      if (result.storage >= 0) writer[result.storage] = step;
    }
  };

  std::vector<int> readers(count);
  const auto note_read = [&](const TensorRef& tensor) {
    if (tensor.storage >= 0 && writer[tensor.storage] >= 0) ++readers[writer[tensor.storage]];
  };
  for (std::int64_t step = 0; step < count; ++step) {
    for (const Argument& argument : code[step].arguments) argument.for_each_tensor(note_read);
    note_writes(step);
  }
  std::ranges::for_each(trace.outputs, note_read);

  std::vector<std::int64_t> parent(count, -1);
  std::ranges::fill(writer, -1);
  for (std::int64_t step = 0; step < count; ++step) {
    Instruction& instruction = code[step];
    instruction.terms_in_all = own_terms(instruction);
    for (Argument& operand : instruction.arguments) {
      const bool is_term =
          is_addition(instruction) && (operand.name == "self" || operand.name == "other");
      if (!is_term && !keeps_terms(instruction, operand)) continue;
      const std::int64_t from = operand.is_tensor() ? writer[operand.tensor.storage] : -1;
      operand.is_partial_sum = from >= 0 && readers[from] == 1 && code[from].terms_in_all > 0;
      if (operand.is_partial_sum) {
        parent[from] = step;
        instruction.terms_in_all += code[from].terms_in_all;
      } else if (is_term) {
        ++instruction.terms_in_all;
      }
    }
    note_writes(step);
  }
  for (std::int64_t step = count - 1; step >= 0; --step) {
    if (parent[step] >= 0) code[step].terms_in_all = code[parent[step]].terms_in_all;
  }
}

}  // namespace assay::intervals
