#pragma once

#include <cstdint>
#include <functional>

#include "harness/case/case.hpp"

// Edits of one operand that keep its kind of layout and, where possible, its values.
namespace assay {

/// The byte offset at which the operand's last element ends on a 64-byte boundary.
int offset_ending_on_boundary(const Operand& operand);

/// Whether input number `input` would turn invalid if some of its elements shared an address.
bool needs_distinct_elements(const Case& test_case, std::size_t input);

/// Sets new sizes of the same rank, and keeps the order of dims, the gaps and the broadcasts. The
/// caller must update any literals.
void resize(Operand& operand, const Dims& sizes);

/// Keeps the positions along `dim` for which `keep` is true. There are `kept` of them.
void filter(Operand& operand, int dim, std::int64_t kept,
            const std::function<bool(std::int64_t)>& keep);

/// Removes positions [begin, end) along `dim`, as far as they exist.
void erase(Operand& operand, int dim, std::int64_t begin, std::int64_t end);

/// Removes a dim of size 1.
void squeeze(Operand& operand, int dim);

/// Changes the dtype, and rounds the literals and the byte offset to it.
void convert(Operand& operand, DType dtype);

/// Gives the outputs the types that the inputs imply. False if the inputs are invalid.
bool refit_outputs(Case& test_case);

}  // namespace assay
