#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "assay/view.hpp"

namespace assay {

class Op;

/// One step of a value pattern, such as normal(7,0,1). docs/cases.md lists them.
struct PatternStep {
  std::string name;
  std::vector<double> arguments;
};

/// A tensor in a .safetensors file, which is read each time the operand is filled.
struct StoredTensor {
  std::string path;
  std::string key;
  std::string written_path;  ///< As the case had it, before a folder was put in front.
};

/// An input's values in row-major order: zeros, the literals or a file's, then each step in turn.
struct Values {
  std::optional<std::vector<std::byte>> literals;  ///< Dense, in the operand's dtype.
  std::vector<PatternStep> steps;
  /// The op then computes the input from these values. Case strings write this as `forward`.
  bool derived = false;
  std::optional<StoredTensor> file;
};

struct Operand {
  std::string_view name;  ///< From the op's schema. The members of a list share one.
  DType dtype = DType::F32;
  Dims sizes;
  Dims strides;
  int byte_offset = 0;  ///< Of the lowest element, from a 64-byte boundary.
  Values values;
  // Only kernels see the next two. The oracle gets the same values in a plain layout.
  std::uint32_t reversed = 0;  ///< One bit for each dim whose stride is negated.
  std::string_view lies_on;    ///< For an output: the input whose memory it shares, if any.

  bool is_reversed(int dim) const { return (reversed >> dim & 1U) != 0; }
  /// The strides with their signs.
  Dims signed_strides() const;
  /// The layout, with no data.
  OutputView view() const { return {nullptr, dtype, sizes, strides}; }
  std::int64_t numel() const { return product(sizes); }
  /// Elements from the first to the last, gaps included.
  std::int64_t span() const;
};

inline constexpr int kBaseAlignment = 64;

using IntList = std::vector<std::int64_t>;
using OptionValue = std::variant<bool, std::int64_t, IntList, std::string, double>;

/// An argument that is not a tensor.
struct Option {
  std::string_view name;
  OptionValue value;
};

/// Whether a second call, on other values, runs at the same time.
enum class Calls : std::uint8_t {
  Single,
  Threads,  ///< Each on a thread of its own.
  Nested,   ///< On the two threads of an OpenMP parallel region.
};

inline constexpr std::array<std::string_view, 3> kCallsNames{"single", "threads", "nested"};

/// One call of one op, described in full, with no memory of its own for the tensors.
struct Case {
  const Op* op = nullptr;
  std::vector<Operand> inputs;  ///< In schema order. An absent optional tensor is left out.
  std::vector<Option> options;  ///< In schema order, defaults included.
  std::vector<Operand> outputs;
  bool expect_error = false;  ///< The input is invalid on purpose.
  Calls calls = Calls::Single;
  std::vector<Case> earlier;  ///< Calls that are made first, for the state that they leave behind.

  /// The input called `name`, or null. For a list, its first member.
  const Operand* find(std::string_view name) const;
  Operand* find(std::string_view name);

  const OptionValue& option_value(std::string_view name) const;
  OptionValue& option_value(std::string_view name);

  template <class T>
  const T& option(std::string_view name) const {
    return std::get<T>(option_value(name));
  }
  template <class T>
  T& option(std::string_view name) {
    return std::get<T>(option_value(name));
  }

  /// Inputs and outputs under one numbering, inputs first.
  std::size_t operand_count() const { return inputs.size() + outputs.size(); }
  const Operand& operand(std::size_t i) const {
    return i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
  }
  Operand& operand(std::size_t i) {
    return i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
  }

  /// That of the first input, unless the op names another.
  DType dtype() const;
};

/// A case of `op` with the default options and no operands.
Case empty_case(const Op& op);

/// A contiguous, aligned operand.
Operand dense_operand(std::string_view name, const TensorType& type, Values values = {});

/// A contiguous operand of small whole numbers, with no name yet.
Operand small_whole_numbers(const TensorType& type);

/// Such as "f32[2,3]".
std::string to_string(const TensorType& type);

/// Of all inputs and outputs.
std::int64_t count_elements(const Case& test_case);

/// Whether it is laid out as by `dense_operand`.
bool has_default_layout(const Operand& operand);

/// Whether an operand is reversed or lies on another.
bool has_claimed_layout(const Case& test_case);

/// The dims of size above 1, from the smallest stride to the largest.
std::vector<int> dims_by_stride(const Operand& operand);

/// False only if no two elements share an address.
bool may_overlap(const Operand& operand);

/// Adds an input at its place in the schema, after any earlier members of its list.
Operand& add_input(Case& test_case, Operand operand);

/// Contiguous, aligned outputs of the types that the inputs imply. Throws InvalidArgument.
std::vector<Operand> default_outputs(const Case& test_case);

/// Whether input number `input` holds indices or offsets, and not data.
bool holds_indices(const Case& test_case, std::size_t input);

/// "weight", or "input_group[2]" for a member of a list.
std::string operand_label(const Case& test_case, std::size_t operand);

}  // namespace assay
