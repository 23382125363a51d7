#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "assay/ops.hpp"
#include "assay/plugin.h"

namespace assay::zoo {

/// Reads an AssayCall as an op. The op refers to this object's lists.
class CallReader {
 public:
  /// With `first_output_only`, embedding_bag's integer outputs get their types but no data.
  CallReader(const AssayCall& call, bool first_output_only);

  /// Throws InvalidArgument if the call does not fit its op's schema.
  AnyOp read();

 private:
  const AssayArgument& argument(const char* name) const;
  std::optional<TensorView> optional_tensor(const char* name) const;
  TensorView tensor(const char* name) const;
  std::span<const TensorView> tensors(const char* name);
  std::span<const std::int64_t> integers(const char* name) const;
  std::int64_t integer(const char* name) const { return integers(name).front(); }
  const OutputView& output(std::size_t i) const;

  Bags bags() const;
  TableBatch tables() const;
  EmbeddingBag read_embedding_bag() const;
  AnyOp read_table_op(std::string_view op);
  AnyOp read_forward(std::string_view op);
  AnyOp read_backward(std::string_view op);

  const AssayCall& call_;
  bool first_output_only_;
  std::vector<OutputView> outputs_;
  std::deque<std::vector<TensorView>> lists_;
};

}  // namespace assay::zoo
