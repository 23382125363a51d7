#include "harness/case/operand_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "assay/elements.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/patterns.hpp"
#include "harness/case/safetensors.hpp"

namespace assay {
namespace {

/// Far above any memory, and far enough below 2^63 that no offset can overflow.
constexpr double kMaxElements = 0x1p40;
constexpr std::size_t kLongestPath = 4096;

Dims parse_extents(Scanner& in) {
  const auto entries = in.list<std::int64_t>();
  if (entries.size() > kMaxRank) in.fail(fmt::format("more than {} dims", kMaxRank));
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

/// A path starts from the current folder, or else from `folder`. Nothing if neither has the file.
std::optional<std::string> find_file(const std::string& path, const std::string& folder) {
  std::error_code unreadable;
  if (std::filesystem::exists(path, unreadable)) return path;
  const std::string beside = std::filesystem::path(folder) / path;
  return std::filesystem::exists(beside, unreadable) ? std::optional(beside) : std::nullopt;
}

StoredTensor parse_file(Scanner& in, const Operand& operand, const std::string& folder) {
  in.expect('(');
  in.skip_spaces();
  // A path may have commas too, so it ends at the first comma before which a file is named.
  const std::string_view rest = in.rest().substr(0, kLongestPath);
  std::size_t length = rest.find(',');
  std::optional<std::string> found;
  for (std::size_t end = length; end != std::string_view::npos && !found;
       end = rest.find(',', end + 1)) {
    found = find_file(std::string(rest.substr(0, end)), folder);
    if (found) length = end;
  }
  if (length == 0 || length == std::string_view::npos) in.fail("expected file(PATH,KEY)");
  const std::string path(rest.substr(0, length));
  in.skip(length + 1);
  in.skip_spaces();
  const std::string key(in.take_while([](char c) { return c != ')' && c != '\n'; }));
  if (key.empty() || !in.accept(')')) in.fail("expected file(PATH,KEY)");
  StoredTensor file{found.value_or(path), key, path};
  check_safetensor(file.path, file.key, {operand.dtype, operand.sizes});
  return file;
}

}  // namespace

void parse_layout(Scanner& in, Operand& operand) {
  operand.dtype = find_dtype(in.word());
  operand.sizes = parse_extents(in);
  if (std::ranges::any_of(operand.sizes, [](std::int64_t size) { return size < 0; }))
    in.fail("a negative size");
  operand.strides = in.accept('s') ? parse_extents(in) : contiguous_strides(operand.sizes);
  if (operand.strides.size() != operand.sizes.size()) in.fail("expected one stride for each size");

  double elements = 1;
  double span = 1;
  for (int d = 0; d < operand.sizes.size(); ++d) {
    const double size = std::max<double>(operand.sizes[d], 1);
    elements *= size;
    span += (size - 1) * std::abs(static_cast<double>(operand.strides[d]));
  }
  if (std::max(elements, span) > kMaxElements) in.fail("more than the limit of 2^40 elements");
  for (int d = 0; d < operand.sizes.size(); ++d) {
    if (operand.strides[d] >= 0) continue;
    if (static_cast<double>(operand.strides[d]) < -kMaxElements) in.fail("a stride below -2^40");
    operand.strides[d] = -operand.strides[d];
    operand.reversed |= 1U << d;
  }
  if (operand.reversed != 0 && may_overlap(operand))
    in.fail("negative strides need elements that do not overlap");

  const auto offset = in.accept('+') ? in.number<std::int64_t>() : 0;
  if (offset < 0 || offset >= kBaseAlignment || offset % size_of(operand.dtype) != 0) {
    in.fail(fmt::format("the byte offset must be a multiple of {} below {}", size_of(operand.dtype),
                        kBaseAlignment));
  }
  operand.byte_offset = static_cast<int>(offset);
}

void parse_values(Scanner& in, Operand& operand, const std::string& folder) {
  Values& values = operand.values;
  while (in.accept(':')) {
    if (values.derived) in.fail("'forward' must come last");
    if (!values.steps.empty() && values.steps.back().name == "tail")
      in.fail("'tail' must come last");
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
      values.file = parse_file(in, operand, folder);
      continue;
    }
    if (in.next_is('(')) step.arguments = in.list<double>('(', ')');
    check_step(step);
    const auto is_tile = [](const PatternStep& earlier) { return earlier.name == "tile"; };
    if (step.name != "put" && std::ranges::any_of(values.steps, is_tile)) {
      in.fail("only 'put' may follow 'tile'");
    }
    if (step.name == "tail" &&
        (values.literals || values.file || std::ranges::any_of(values.steps, needs_index_ranges))) {
      in.fail("'tail' cannot follow literals, a file, or a pattern for indices");
    }
    values.steps.push_back(std::move(step));
  }
}

}  // namespace assay
