#pragma once

#include <cstdint>
#include <vector>

#include "kit/steps.hpp"

namespace assay::zoo {

/// A contiguous copy of a tensor, in memory of its own.
class Packed {
 public:
  const OutputView& fill_from(const TensorView& source) {
    storage_.resize(source.numel());
    view_ = contiguous_view(static_cast<void*>(storage_.data()), source.dtype, source.sizes);
    const Line all{reinterpret_cast<char*>(storage_.data()), source.dtype};
    for_each_line(source, [&](Line line, Index at) {
      Steps<float>::plain().copy(line, all.part(at, line.size));
    });
    return view_;
  }

  const OutputView& view() const { return view_; }

 private:
  std::vector<std::uint64_t> storage_;
  OutputView view_;
};

/// What a kernel does when it takes a pointer and sizes, and never looks at strides.
template <class Void>
void assume_contiguous(BasicView<Void>& view) {
  view.strides = contiguous_strides(view.sizes);
}

}  // namespace assay::zoo
