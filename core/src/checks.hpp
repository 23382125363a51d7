#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "assay/error.hpp"
#include "assay/view.hpp"

// The checks that every op's validation is built from. Each throws InvalidArgument.
namespace assay::checks {

/// An argument's name, and its index if it is a member of a list. Formatted only on failure.
struct Name {
  // NOLINTNEXTLINE(google-explicit-constructor): most names are plain literals.
  Name(const char* argument, std::int64_t member = -1) : argument(argument), member(member) {}

  const char* argument;
  std::int64_t member;
};

[[noreturn]] void reject_with(Name name, fmt::string_view format, fmt::format_args arguments);

/// The message is the name followed by `format`, which therefore starts with a space or a bracket.
template <class... Arguments>
[[noreturn]] void reject(Name name, fmt::format_string<const Arguments&...> format,
                         const Arguments&... arguments) {
  reject_with(name, format.get(), fmt::make_format_args(arguments...));
}

/// No size is negative, and their product fits in 64 bits.
void check_sizes(Name name, const Dims& sizes);

/// Sizes are valid, and there is a stride for each.
void check_view(Name name, const TensorView& view);
void check_float(Name name, const TensorView& view);
void check_index(Name name, const TensorView& view);
void check_rank(Name name, const TensorView& view, int rank);
void check_type(Name name, const TensorView& view, const TensorType& expected);
void check_output(Name name, const OutputView& view, const TensorType& expected);

/// Every element at positions [begin, end) lies in [lowest, rows).
void check_row_numbers(Name name, const TensorView& indices, std::int64_t begin, std::int64_t end,
                       std::int64_t rows, std::int64_t lowest = 0);

/// They start at 0, never fall, and stay within the indices.
void check_offset_values(const TensorView& offsets, std::int64_t num_indices);

}  // namespace assay::checks
