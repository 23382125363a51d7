#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "harness/case/case_text.hpp"
#include "ops/declared/signature.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay::ops::declared {
namespace {

class SignatureParser {
 public:
  explicit SignatureParser(SourceReader& in) : in_(in) {}

  Signature parse() {
    while (!in_.at_end() && !in_.next_is("->")) {
      parameter();
      if (!in_.at_end() && !in_.next_is("->")) in_.expect(",", " or '->'");
    }
    if (in_.accept("->")) {
      do {
        output();
      } while (in_.accept(",") && !in_.at_end());
    }
    if (!in_.at_end()) in_.fail("expected ',' or the end");
    return std::move(signature_);
  }

 private:
  std::string new_name() {
    const std::size_t column = in_.column();
    std::string name = in_.name();
    if (name.empty()) in_.fail("expected a name, as in x[m, n]");
    if (name == "expect") in_.fail_at(column, "case strings reserve 'expect'. Choose another name");
    if (std::ranges::count(taken_, name) > 0) {
      in_.fail_at(column,
                  fmt::format("'{0}' is used twice. Choose another name, or write {0}[...]! "
                              "once, before '->', if it is changed in place",
                              name));
    }
    taken_.push_back(name);
    return name;
  }

  void parameter() {
    const std::size_t column = in_.column();
    const std::string name = new_name();
    const bool has_type = in_.accept(":");
    if (has_type && option(name, column)) return;
    TensorDeclaration& input = signature_.inputs.emplace_back(tensor(name, column, has_type));
    input.is_optional = in_.accept("?");
    input.is_in_place = in_.accept("!");
    if (input.is_overwritten() && (input.is_optional || in_.next_is("?"))) {
      in_.fail_at(column, "a tensor that is written cannot be optional. Declare two ops");
    }
    signature_.parameters.push_back(
        {name, input.is_optional ? ParameterKind::OptionalTensor : ParameterKind::Tensor});
  }

  void output() {
    const std::size_t column = in_.column();
    if (in_.next_is("(") || in_.next_is("["))
      in_.fail("name each output, as in -> dx[m, n], dw[n]");
    const std::string name = new_name();
    const bool has_type = in_.accept(":");
    signature_.outputs.push_back(tensor(name, column, has_type));
    if (signature_.outputs.back().content != Content::Any) {
      in_.fail_at(column, fmt::format("an output takes only a dtype, as in {}: i64[m]", name));
    }
    if (in_.next_is("?") || in_.next_is("!")) in_.fail("only an input takes this mark");
  }

  TensorDeclaration tensor(const std::string& name, std::size_t column, bool has_type) {
    TensorDeclaration made{.name = name, .column = column};
    while (has_type && !in_.next_is("[")) type_word(made);
    if (made.has_positions() && !made.dtype) made.dtype = DType::I64;
    check_content(made);
    in_.expect("[", fmt::format(". Write {0}[m, n] for a tensor, or {0}: float = 1.0 for an option",
                                name));
    while (!in_.accept("]")) {
      if (in_.next_is("...")) in_.fail("write *batch for any number of dims");
      made.sizes.push_back(in_.accept("*") ? batch(made) : size());
      if (!in_.next_is("]")) in_.expect(",", " or ']'");
    }
    if (std::ssize(made.sizes) > kMaxRank - 4) in_.fail_at(column, "a tensor has at most 12 dims");
    made.text = in_.text_since(column);
    return made;
  }

  void type_word(TensorDeclaration& tensor) {
    const std::size_t column = in_.column();
    const std::string word = in_.name();
    if (word.empty()) in_.fail(fmt::format("expected the sizes, as in {}: f32[m, n]", tensor.name));
    if (const auto dtype = parse_dtype(word)) {
      if (tensor.dtype) in_.fail_at(column, "a tensor has one dtype. Keep one of them");
      tensor.dtype = dtype;
      return;
    }
    const std::vector<std::string> words{"positive", "probabilities", "range",
                                         "index",    "offsets",       "scratch"};
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) fail_type_word(word, column, words);
    if (tensor.content != Content::Any)
      in_.fail_at(column, "a tensor has one kind of values. Keep one");
    tensor.content = static_cast<Content>(1 + (found - words.begin()));
    if (tensor.content == Content::Bounded) {
      in_.expect("(", ", as in range(-1, 1)");
      tensor.bounds.low = signed_number();
      in_.expect(",", ", as in range(-1, 1)");
      tensor.bounds.high = signed_number();
      in_.expect(")");
      if (tensor.bounds.low > tensor.bounds.high)
        in_.fail_at(column, "the low end must come first");
    } else if (tensor.has_positions()) {
      in_.expect("(", fmt::format(", as in {}(n)", word));
      tensor.limit = size();
      if (tensor.content == Content::Indices && in_.accept(",")) tensor.extra = further_value();
      in_.expect(")");
    }
  }

  [[noreturn]] void fail_type_word(const std::string& word, std::size_t column,
                                   std::vector<std::string> words) const {
    std::optional<std::string> meant = translate_dtype(word);
    if (word == "int") meant = "i64";
    for (const DTypeNames& names : kDTypeNames) words.emplace_back(names.name);
    words.insert(words.end(), {"int", "float", "str"});
    in_.fail_at(column, word == "Tensor" ? "leave out ': Tensor', and give the sizes, as in x[m, n]"
                                         : unknown_name_message("type", word, words, meant));
  }

  void check_content(const TensorDeclaration& tensor) const {
    const DType dtype = tensor.dtype.value_or(DType::F32);
    if (tensor.has_positions() && (is_float(dtype) || dtype == DType::Bool)) {
      in_.fail_at(tensor.column, "indices and offsets are integers. Write i32 or i64");
    }
    if (tensor.content == Content::Probabilities && !is_float(dtype)) {
      in_.fail_at(tensor.column, "probabilities are floats. Leave out the dtype, or write f32");
    }
    if (tensor.content != Content::Bounded || is_float(dtype)) return;
    const Range possible = range_of_integers(dtype);
    const auto [low, high] = tensor.bounds;
    if (low < possible.low || high > possible.high || low != std::trunc(low) ||
        high != std::trunc(high)) {
      in_.fail_at(tensor.column,
                  fmt::format("give whole numbers from {} to {}. Both ends are included",
                              possible.low, possible.high));
    }
  }

  Expression size() {
    const std::size_t column = in_.column();
    Expression made = parse_size(in_, [&](const std::string& name, std::size_t at) {
      if (name.find_first_of(".(\"") != std::string::npos) {
        in_.fail_at(at, "a size is made of dims and numbers. Give the dim a name, as in x[m, n]");
      }
      return Expression::named(variable(name, Variable::Kind::Dim, at));
    });
    if (made.number != std::trunc(made.number) || made.number < 0 || made.number > 0x1p40) {
      in_.fail_at(column, "a size is a whole number from 0 to 2**40");
    }
    return made;
  }

  /// A whole number, or the name of an option.
  Expression further_value() {
    const std::size_t column = in_.column();
    const std::string name = in_.name();
    if (!name.empty() && in_.next_is(")"))
      return Expression::named(variable(name, Variable::Kind::Dim, column));
    in_.go_back_to(column);
    return Expression::constant(whole_number());
  }

  Expression batch(TensorDeclaration& tensor) {
    const std::size_t column = in_.column();
    if (tensor.batch_position >= 0) in_.fail("a tensor has at most one * among its sizes");
    const std::string name = in_.name();
    if (name.empty()) in_.fail("name the dims, as in *batch");
    tensor.batch_position = static_cast<int>(tensor.sizes.size());
    return Expression::named(variable(name, Variable::Kind::Batch, column));
  }

  int variable(const std::string& name, Variable::Kind kind, std::size_t column) {
    std::vector<Variable>& variables = signature_.variables;
    if (signature_.find_variable(name) < 0) {
      variables.push_back({name, kind, column});
      if (kind == Variable::Kind::Batch) {
        variables.push_back({"len(" + name + ")", Variable::Kind::BatchRank, column});
      }
    }
    const int found = signature_.find_variable(name);
    if ((variables[found].kind == Variable::Kind::Batch) != (kind == Variable::Kind::Batch)) {
      in_.fail_at(column, fmt::format("write '{}' with a * everywhere, or nowhere", name));
    }
    return found;
  }

  /// False, with nothing taken, if a tensor's type comes next.
  bool option(const std::string& name, std::size_t column) {
    const std::size_t start = in_.column();
    const std::string type = in_.name();
    if ((type != "int" && type != "float" && type != "bool" && type != "str") || in_.next_is("[")) {
      in_.go_back_to(start);
      return false;
    }
    Parameter made{name, type == "int"     ? ParameterKind::Int
                         : type == "float" ? ParameterKind::Float
                         : type == "bool"  ? ParameterKind::Bool
                                           : ParameterKind::String};
    if (in_.accept("=")) made.default_value = value(made.kind);
    std::vector<OptionValue> values =
        in_.accept("in") ? tuple(made.kind) : std::vector<OptionValue>();
    if (!made.default_value && in_.accept("=")) made.default_value = value(made.kind);
    if (values.empty() && type == "bool") values = {false, true};
    if (made.default_value && std::ranges::count(values, *made.default_value) == 0) {
      values.insert(values.begin(), *made.default_value);
    }
    if (values.empty() && type != "int") {
      in_.fail(fmt::format("give {} a default with '=', or values to draw from, as in {}", name,
                           type == "str" ? R"(str in ("a", "b"))" : "float in (0.5, 1.0)"));
    }
    for (const OptionValue& each : values) {
      if (type == "str") made.choices.push_back(std::get<std::string>(each));
    }
    signature_.parameters.push_back(made);
    Variable& named = signature_.variables[variable(name, Variable::Kind::Dim, column)];
    named.is_stated = true;
    if (!values.empty()) named.kind = Variable::Kind::Option;
    named.values = std::move(values);
    return true;
  }

  std::vector<OptionValue> tuple(ParameterKind kind) {
    std::vector<OptionValue> values;
    in_.expect("(", ". The values are a tuple, as in (1, 2)");
    do {
      values.push_back(value(kind));
    } while (in_.accept(",") && !in_.next_is(")"));
    in_.expect(")", " or ','");
    return values;
  }

  OptionValue value(ParameterKind kind) {
    if (kind == ParameterKind::Float) return signed_number();
    if (kind == ParameterKind::Int) return static_cast<std::int64_t>(whole_number());
    if (kind == ParameterKind::Bool) {
      if (in_.accept("True")) return true;
      in_.expect("False", " or 'True'");
      return false;
    }
    const std::size_t column = in_.column();
    std::string text = in_.quoted_text().value_or("");
    if (text.empty() ||
        !std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) || c == '_'; })) {
      in_.fail_at(column, R"(expected letters, digits or '_' in quotes, such as "mean")");
    }
    return text;
  }

  double signed_number() {
    const std::size_t column = in_.column();
    const Range value =
        parse_size(in_, [&](const std::string& name, std::size_t at) -> Expression {
          in_.fail_at(
              at, name == "None"
                      ? "an option cannot be None. Use a bool option, or a value that turns it off"
                      : "expected a number");
        }).evaluate({});
    if (!std::isfinite(value.low)) in_.fail_at(column, "expected a finite number");
    return value.low;
  }

  double whole_number() {
    const std::size_t column = in_.column();
    const double value = signed_number();
    if (value != std::trunc(value) || std::abs(value) > 0x1p53) {
      in_.fail_at(column, "expected a whole number, up to 2**53");
    }
    return value;
  }

  SourceReader& in_;
  Signature signature_;
  std::vector<std::string> taken_;
};

}  // namespace

Range range_of_integers(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::U8) return {0, 255};
  // Patterns hold whole numbers up to 2^53.
  const double limit = std::min(std::ldexp(1, 8 * static_cast<int>(size_of(dtype)) - 1), 0x1p53);
  return {-limit, limit - 1};
}

Signature parse_declarations(SourceReader& in) { return SignatureParser(in).parse(); }

}  // namespace assay::ops::declared
