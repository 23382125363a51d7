#include "harness/case/operand_parser.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "assay/elements.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/patterns.hpp"
#include "harness/case/safetensors.hpp"

namespace assay {
namespace {

/// Far above any memory, and far enough below 2^63 that no offset can overflow.
constexpr double kMaxElements = 0x1p40;

Dims parse_extents(Scanner& in) {
  const auto entries = in.list<std::int64_t>();
  if (entries.size() > kMaxRank) in.fail(fmt::format("more than {} dims", kMaxRank));
  if (std::ranges::any_of(entries, [](std::int64_t entry) { return entry < 0; })) {
    in.fail("a negative size or stride");
  }
  return Dims(entries);
}

template <class Number>
std::vector<std::byte> parse_literals(Scanner& in, const Operand& operand) {
  const auto numbers = in.list<Number>();
  if (std::ssize(numbers) != operand.numel()) {
    in.fail(fmt::format("{} has {} elements but {} values", operand.name, operand.numel(),
                        numbers.size()));
  }
  std::vector<std::byte> bytes(numbers.size() * size_of(operand.dtype));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    void* const element = &bytes[i * size_of(operand.dtype)];
    if constexpr (std::is_integral_v<Number>) {
      store_integer(operand.dtype, element, numbers[i]);
      if (load_integer(operand.dtype, element) != numbers[i]) {
        in.fail(fmt::format("{} does not fit in {}", numbers[i], name_of(operand.dtype)));
      }
    } else {
      store_real(operand.dtype, element, numbers[i]);
    }
  }
  return bytes;
}

StoredTensor parse_file(Scanner& in, const Operand& operand) {
  const auto text_up_to = [&](char end) {
    in.skip_spaces();
    std::string text(in.take_while([end](char c) { return c != end && c != '\n'; }));
    if (text.empty() || !in.accept(end)) in.fail("expected file(PATH,KEY)");
    return text;
  };
  in.expect('(');
  StoredTensor file{text_up_to(','), text_up_to(')')};
  check_safetensor(file.path, file.key, {operand.dtype, operand.sizes});
  return file;
}

}  // namespace

void parse_layout(Scanner& in, Operand& operand) {
  operand.dtype = find_dtype(in.word());
  operand.sizes = parse_extents(in);
  operand.strides = in.accept('s') ? parse_extents(in) : contiguous_strides(operand.sizes);
  if (operand.strides.size() != operand.sizes.size()) in.fail("expected one stride for each size");

  double elements = 1;
  double span = 1;
  for (int d = 0; d < operand.sizes.size(); ++d) {
    const double size = std::max<double>(operand.sizes[d], 1);
    elements *= size;
    span += (size - 1) * operand.strides[d];
  }
  if (std::max(elements, span) > kMaxElements) in.fail("more than the limit of 2^40 elements");

  const auto offset = in.accept('+') ? in.number<std::int64_t>() : 0;
  if (offset < 0 || offset >= kBaseAlignment || offset % size_of(operand.dtype) != 0) {
    in.fail(fmt::format("the byte offset must be a multiple of {} below {}", size_of(operand.dtype),
                        kBaseAlignment));
  }
  operand.byte_offset = static_cast<int>(offset);
}

void parse_values(Scanner& in, Operand& operand) {
  Values& values = operand.values;
  while (in.accept(':')) {
    if (values.derived) in.fail("'forward' must come last");
    const bool is_first = !values.literals && !values.file && values.steps.empty();
    if (in.next_is('[')) {
      if (!is_first) in.fail("literal values must come first");
      values.literals = is_float(operand.dtype) ? parse_literals<double>(in, operand)
                                                : parse_literals<std::int64_t>(in, operand);
      continue;
    }
    PatternStep step{std::string(in.word()), {}};
    if (step.name == "forward") {
      values.derived = true;
      continue;
    }
    if (step.name == "file") {
      if (!is_first) in.fail("'file' must come first");
      values.file = parse_file(in, operand);
      continue;
    }
    if (in.next_is('(')) step.arguments = in.list<double>('(', ')');
    check_step(step);
    const auto is_tile = [](const PatternStep& earlier) { return earlier.name == "tile"; };
    if (step.name != "put" && std::ranges::any_of(values.steps, is_tile)) {
      in.fail("only 'put' may follow 'tile'");
    }
    values.steps.push_back(std::move(step));
  }
}

}  // namespace assay
