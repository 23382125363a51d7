#include <optional>

#include "assay/ops/group_index_select.hpp"
#include "base/addresses.cuh"
#include "indexed/selection.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// From operand 1 to operand 0, in any layouts.
struct CopyElements : KernelShape {
  ASSAY_DEVICE void operator()() const {
    for (std::int64_t i = first_item(); i < axes.positions; i += item_step()) {
      const Addresses<2> element = operands.moved(axes, i);
      switch (element_size) {
        case 8: copy<std::uint64_t>(element); break;
        case 4: copy<std::uint32_t>(element); break;
        case 2: copy<std::uint16_t>(element); break;
        default: copy<std::uint8_t>(element);
      }
    }
  }

  template <class Word>
  static ASSAY_DEVICE void copy(const Addresses<2>& element) {
    store(as<Word>(element[0]), load(as<Word>(element[1])));
  }

  Axes axes;
  Addresses<2> operands;
  std::int64_t element_size;
};

std::int64_t columns_of(const TensorView& member) {
  std::int64_t columns = 1;
  for (int d = 1; d < member.rank(); ++d) columns *= member.sizes[d];
  return columns;
}

/// The member as a matrix, unless the elements of its rows are unevenly spaced.
std::optional<Matrix> flattened(char* address, const TensorView& member) {
  std::int64_t stride = 1;
  std::int64_t columns = 1;
  for (int d = member.rank() - 1; d > 0 && member.numel() > 0; --d) {
    if (columns == 1) stride = member.strides[d];
    if (member.sizes[d] > 1 && member.strides[d] != columns * stride) return std::nullopt;
    columns *= member.sizes[d];
  }
  return matrix_of(
      address,
      {member.data, member.dtype, {member.sizes[0], columns}, {member.strides[0], stride}});
}

/// Gives each member as a matrix. One that cannot be flattened goes through a packed copy.
class Members {
 public:
  explicit Members(Queue& queue) : queue_(queue) {}

  Matrix input(const TensorView& member) {
    char* const address = queue_.input(member);
    if (const auto matrix = flattened(address, member)) return *matrix;
    const Matrix packed = packed_like(member);
    launch(
        copier(member, {packed.data, address}, contiguous_strides(member.sizes), member.strides));
    return packed;
  }

  Matrix output(const OutputView& member) {
    char* const address = queue_.output(member);
    if (const auto matrix = flattened(address, member)) return *matrix;
    const Matrix packed = packed_like(member);
    unpackers_.push_back(
        copier(member, {address, packed.data}, member.strides, contiguous_strides(member.sizes)));
    return packed;
  }

  void unpack_outputs() {
    for (const CopyElements& kernel : unpackers_) launch(kernel);
  }

 private:
  Matrix packed_like(const TensorView& member) {
    const std::int64_t size = size_of(member.dtype);
    return {queue_.allocate(member.numel(), size), columns_of(member) * size, size};
  }

  static CopyElements copier(const TensorView& member, const Addresses<2>& operands,
                             const Dims& to_strides, const Dims& from_strides) {
    const std::int64_t size = size_of(member.dtype);
    std::vector<Axis> axes;
    for (int d = 0; d < member.rank(); ++d)
      axes.push_back({member.sizes[d], {to_strides[d] * size, from_strides[d] * size}});
    return {{}, Axes(simplify(axes)), operands, size};
  }

  void launch(const CopyElements& kernel) { launch_items(queue_, kernel, kernel.axes.positions); }

  Queue& queue_;
  std::vector<CopyElements> unpackers_;
};

Selection selection_of(Queue& queue, std::size_t member, const TensorView& stored,
                       const TensorView& indices, Matrix table, Matrix gathered) {
  return {stored.dtype,
          table,
          gathered,
          columns_of(stored),
          {input_sequence(queue, indices), stored.sizes[0], queue.errors(), Problem::MemberIndex,
           static_cast<std::int32_t>(member)},
          0,
          indices.sizes[0]};
}

}  // namespace

void enqueue(const GroupIndexSelect& op, Queue& queue) {
  Members members(queue);
  std::vector<Selection> selections;
  for (std::size_t k = 0; k < op.out.size(); ++k) {
    selections.push_back(selection_of(queue, k, op.input_group[k], op.indices_group[k],
                                      members.input(op.input_group[k]), members.output(op.out[k])));
  }
  gather(queue, selections);
  members.unpack_outputs();
}

void enqueue(const GroupIndexSelectBackward& op, Queue& queue) {
  Members members(queue);
  std::vector<Selection> selections;
  for (std::size_t k = 0; k < op.grad_group.size(); ++k) {
    const OutputView& table = op.grad_input_group[k];
    selections.push_back(selection_of(queue, k, table, op.indices_group[k], members.output(table),
                                      members.input(op.grad_group[k])));
  }
  scatter_back(queue, selections);
  members.unpack_outputs();
}

}  // namespace assay::cuda::ASSAY_BACKEND
