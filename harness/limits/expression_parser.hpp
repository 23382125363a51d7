#pragma once

#include <functional>
#include <string>

#include "harness/limits/expression.hpp"
#include "harness/limits/source_reader.hpp"

namespace assay {

/// What a name stands for. It gets "len(batch)" and "x.rank" whole, and a string with its quotes.
/// It fails through the reader, at `column`, if the name is unknown.
using NameResolver = std::function<Expression(const std::string& name, std::size_t column)>;

/// Reads arithmetic, and stops at the first token that does not belong to it.
Expression parse_size(SourceReader& in, const NameResolver& resolve);

/// Reads the whole text as one condition.
Expression parse_condition(SourceReader& in, const NameResolver& resolve);

}  // namespace assay
