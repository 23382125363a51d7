// Torch ops that implement sum, most of them wrongly.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include "planted.h"

namespace {

float sum_of(const at::Tensor& self) { return right(self.const_data_ptr<float>(), self.numel()); }

template <float (*kSum)(const float*, std::int64_t)>
at::Tensor planted(const at::Tensor& self) {
  return self.new_full({}, kSum(self.const_data_ptr<float>(), self.numel()));
}

/// Puts the sum `kPlace` elements past its result, and into the result too unless told not to.
template <int kPlace, bool kWritesResult = true>
at::Tensor strays(const at::Tensor& self) {
  at::Tensor out = self.new_empty({});
  if (kPlace != 0) out.data_ptr<float>()[kPlace] = 1;
  if (kWritesResult) *out.data_ptr<float>() = sum_of(self);
  return out;
}

at::Tensor overruns_scratch(const at::Tensor& self) {
  strays<1>(self);
  return planted<right>(self);
}

at::Tensor overruns_and_declines(const at::Tensor& self) {
  strays<1>(self);
  TORCH_CHECK_NOT_IMPLEMENTED(false, "too late");
}

at::Tensor ignores_offset(const at::Tensor& self) {
  return self.new_full({}, right(static_cast<const float*>(self.storage().data()), self.numel()));
}

at::Tensor doubles_gradient(const at::Tensor& self) {
  const at::Tensor out = self.sum();
  if (out.requires_grad()) out.register_hook([](const at::Tensor& grad) { return grad.mul(2); });
  return out.clone();
}

void into(const at::Tensor& self, const at::Tensor& out) { *out.data_ptr<float>() = sum_of(self); }

}  // namespace

TORCH_LIBRARY(planted, library) {
  const auto define = [&](const std::string& name, at::Tensor (*function)(const at::Tensor&)) {
    library.def((name + "(Tensor self) -> Tensor").c_str(), function);
  };
  define("right", planted<right>);
  define("drops_last", planted<drops_last>);
  define("overruns", planted<overruns>);
  define("crashes", planted<crashes>);
  define("hangs", planted<hangs>);
  define("writes_nothing", strays<0, false>);
  define("writes_into_slack", strays<1>);
  define("writes_into_guard", strays<16>);
  define("overruns_scratch", overruns_scratch);
  define("overruns_and_declines", overruns_and_declines);
  define("ignores_offset", ignores_offset);
  define("doubles_gradient", doubles_gradient);
  library.def("into(Tensor self, Tensor(a!) out) -> ()", into);
  library.def("into_with_status(Tensor self, Tensor(a!) out) -> int",
              [](const at::Tensor& self, const at::Tensor& out) {
                into(self, out);
                return std::int64_t{0};
              });
  library.def("ignores_out(Tensor self, Tensor(a!) out) -> Tensor",
              [](const at::Tensor& self, const at::Tensor&) { return planted<right>(self); });
  library.def("one_dim(Tensor self, int dim) -> Tensor",
              [](const at::Tensor& self, std::int64_t dim) { return self.sum(dim); });
  library.def("misnamed(Tensor data) -> Tensor", planted<right>);
  library.def("unimplemented(Tensor self) -> Tensor");
}
