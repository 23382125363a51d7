#pragma once

#include <span>
#include <string_view>

#include "assay/dtype.hpp"

namespace assay {

enum class Scale {
  Small,      ///< At most 2048 elements.
  Threshold,  ///< One extent from the hundreds to 32769, often next to a power of two.
  Long,       ///< One extent past 65535, and the others tiny.
  Bulk,       ///< Enough work for threads, blocking and streaming stores.
  Model,      ///< Two or three large extents, as in real models.
  Tall,       ///< One extent past 2^24, which f32 cannot count to, and the others tiny.
  Huge,       ///< Past 2^31 elements. Each op lays these out itself.
};

/// Whether values should repeat, so that filling is quick, and indices should name the last rows.
constexpr bool is_large(Scale scale) { return scale == Scale::Tall || scale == Scale::Huge; }

/// What a generator is asked for.
struct CaseRequest {
  Scale scale;
  DType dtype;
  std::span<const DType> dtypes;  ///< Other dtypes that the members of a list may have.
  std::span<const DType> index_dtypes;
  /// The text of `--where`. Cases that fail it are dropped, so a generator may aim to meet it.
  std::string_view where;
};

}  // namespace assay
