#pragma once

#include <string>
#include <vector>

#include "assay/view.hpp"

// The .safetensors format: the length of a JSON header in 8 bytes, the header, then the elements of
// each tensor, row-major and little-endian. All of these throw UsageError, which names the file.
namespace assay {

/// Checks that the file holds a whole tensor of this type under `key`, without reading its
/// elements.
void check_safetensor(const std::string& path, const std::string& key, const TensorType& type);

/// Copies that tensor into `view`, which may have any strides.
void read_safetensor(const std::string& path, const std::string& key, const OutputView& view);

struct KeyedTensor {
  std::string key;
  TensorView view;
};

/// Replaces the file in one step. `case_text` goes into its metadata, under "case".
void write_safetensors(const std::string& path, std::vector<KeyedTensor> tensors,
                       const std::string& case_text);

}  // namespace assay
