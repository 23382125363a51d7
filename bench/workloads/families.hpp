#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/dims.hpp"

// The built-in workloads. Stored reports know a row by its name, so a row that changes gets a new
// one.
namespace assay::bench {

struct Row {
  std::string shape;   ///< For the name, between the op and the dtype.
  std::string detail;  ///< For the end of the name.
  std::string case_text;
  bool is_quick = false;
};

struct Family {
  std::string name;
  std::vector<Row> rows;
};

std::vector<Family> bag_families();
std::vector<Family> softmax_families();
std::vector<Family> reduce_families();
std::vector<Family> broadcasted_reduce_families();
std::vector<Family> select_families();

/// `row`, as a member of the quick suite too.
Row quick(Row row);

/// "32x50257".
std::string shape_text(const Dims& sizes);

/// "dim 0", or nothing for -1.
std::string dim_detail(int dim);

/// The words that are not empty, with spaces between them.
std::string words(const std::vector<std::string>& parts);

/// How a row's data is stored. A misaligned operand starts one element past a cache line.
struct Data {
  std::string_view dtype = "f32";
  bool misaligned = false;

  /// Such as "self=f32[2,3]+4".
  std::string layout(std::string_view name, const Dims& sizes) const;
  /// The same with values, which repeat after a while in a large tensor so that it fills quickly.
  std::string input(std::string_view name, const Dims& sizes, std::string_view pattern) const;
  /// Nothing, unless the output has to be misaligned.
  std::string output(std::string_view name, const Dims& sizes) const;
  std::string detail() const { return misaligned ? "misaligned" : ""; }
};

inline constexpr Data kF16{"f16"}, kBF16{"bf16"}, kF64{"f64"}, kMisaligned{"f32", true};

inline const Dims kScores{256, 1024}, kSquare{4096, 1024}, kLogits{32, 50257}, kTiny{8, 100};

/// The shapes of attention scores and of logits, which several families share.
std::vector<Dims> last_dim_shapes();

/// Rows of softmax, log_softmax or cgf_softmax, and of the backward op of each.
Row softmax_row(const std::string& op, const Dims& sizes, int dim, const Data& data = {});
Row softmax_backward_row(const std::string& op, const Dims& sizes, int dim, const Data& data = {});

}  // namespace assay::bench
