#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/limits/expression.hpp"
#include "harness/limits/source_reader.hpp"
#include "harness/op/op.hpp"

namespace assay {

/// `--where` for one op: a condition on the traits and options of its cases.
class CaseFilter {
 public:
  /// Throws UsageError, with a caret, if the text is malformed or names what the op lacks.
  CaseFilter(std::string text, const Op& op);

  const std::string& text() const { return text_; }

  /// Looks only at shapes, layouts and options. The range is 0 to 1 if the rest matters.
  Range judge_layout(const Case& test_case) const;
  bool admits(const Call& call) const;

 private:
  Range evaluate(const Case& test_case, const Traits& traits, bool are_all) const;

  std::string text_;
  std::vector<std::string> names_;  ///< Of the condition's variables.
  Expression condition_;
};

/// `--where` for all ops. An op that lacks a trait which it names gets no cases.
class Where {
 public:
  Where() = default;
  explicit Where(std::string text) : text_(std::move(text)) {}

  const std::string& text() const { return text_; }
  /// Null if there is no condition, or if the op lacks one of its names.
  const CaseFilter* filter_for(const Op& op) const;
  /// Throws the first op's UsageError, unless the text is a condition on one of them.
  void check_for(const std::vector<const Op*>& ops) const;

  /// Why no kernel should get a valid call: it is outside this condition, or its op's own limits.
  std::optional<std::string> why_outside(const Call& call) const;

 private:
  std::string text_;
  mutable std::map<const Op*, std::optional<CaseFilter>> filters_;
};

/// An option's value as expressions see it. A list has none.
Range range_of(const OptionValue& value);

/// The constant for a string in quotes, which must be a value of one of the op's options.
Expression resolve_quoted(const Schema& op, const std::string& quoted, const SourceReader& in,
                          std::size_t column);

}  // namespace assay
