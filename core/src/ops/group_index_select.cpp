#include "assay/ops/group_index_select.hpp"

#include "checks.hpp"

namespace assay {
namespace {

using namespace checks;

void check_length(Name name, std::size_t length, std::size_t members) {
  if (length != members) reject(name, " has {} entries, but the group has {}", length, members);
}

void check_member(const char* list, std::int64_t k, const TensorView& member,
                  const TensorView& indices) {
  check_view({list, k}, member);
  if (member.rank() == 0) reject({list, k}, " is 0-D, so it has no rows");
  check_index({"indices_group", k}, indices);
  check_rank({"indices_group", k}, indices, 1);
}

TensorType with_rows(const TensorView& view, std::int64_t rows) {
  TensorType type = view.type();
  type.sizes[0] = rows;
  return type;
}

void check_outputs(const char* list, std::span<const OutputView> views,
                   const std::vector<TensorType>& types) {
  check_length(list, views.size(), types.size());
  for (std::int64_t k = 0; k < std::ssize(views); ++k) check_output({list, k}, views[k], types[k]);
}

void check_member_values(std::int64_t k, const TensorView& indices, std::int64_t rows) {
  check_row_numbers({"indices_group", k}, indices, 0, indices.sizes[0], rows);
}

}  // namespace

std::vector<TensorType> output_types(const GroupIndexSelect& op) {
  check_length("indices_group", op.indices_group.size(), op.input_group.size());
  std::vector<TensorType> types;
  types.reserve(op.input_group.size());
  for (std::int64_t k = 0; k < std::ssize(op.input_group); ++k) {
    check_member("input_group", k, op.input_group[k], op.indices_group[k]);
    types.push_back(with_rows(op.input_group[k], op.indices_group[k].sizes[0]));
  }
  return types;
}

std::vector<TensorType> output_types(const GroupIndexSelectBackward& op) {
  check_length("indices_group", op.indices_group.size(), op.grad_group.size());
  check_length("input_rows", op.input_rows.size(), op.grad_group.size());
  std::vector<TensorType> types;
  types.reserve(op.grad_group.size());
  for (std::int64_t k = 0; k < std::ssize(op.grad_group); ++k) {
    const TensorView& grad = op.grad_group[k];
    check_member("grad_group", k, grad, op.indices_group[k]);
    check_float({"grad_group", k}, grad);
    check_type({"grad_group", k}, grad, with_rows(grad, op.indices_group[k].sizes[0]));
    types.push_back(with_rows(grad, op.input_rows[k]));
    check_sizes({"input_rows", k}, types.back().sizes);
  }
  return types;
}

void validate(const GroupIndexSelect& op) { check_outputs("out", op.out, output_types(op)); }

void validate(const GroupIndexSelectBackward& op) {
  check_outputs("grad_input_group", op.grad_input_group, output_types(op));
}

void validate_values(const GroupIndexSelect& op) {
  for (std::int64_t k = 0; k < std::ssize(op.input_group); ++k) {
    check_member_values(k, op.indices_group[k], op.input_group[k].sizes[0]);
  }
}

void validate_values(const GroupIndexSelectBackward& op) {
  for (std::int64_t k = 0; k < std::ssize(op.grad_group); ++k) {
    check_member_values(k, op.indices_group[k], op.input_rows[k]);
  }
}

}  // namespace assay
