#include "backends/plugin/plugin_call.hpp"

#include "backends/gpu/device.hpp"
#include "harness/case/in_place.hpp"
#include "harness/kernel/kernel.hpp"
#include "harness/op/op.hpp"

namespace assay {
namespace {

#define ASSAY_ROW(member, name, torch, aten, safetensors, dlpack, ...) dlpack,
constexpr std::array kTypeCodes{ASSAY_FOR_EACH_DTYPE(ASSAY_ROW)};
#undef ASSAY_ROW

std::uint8_t type_code(DType dtype) { return kTypeCodes.at(static_cast<std::size_t>(dtype)); }

}  // namespace

PluginCall::PluginCall(const AssayKernel& kernel, const Call& call)
    : kernel_(kernel), source_(call) {
  const Op& op = *call.test_case->op;
  tensors_.reserve(call.test_case->operand_count());
  for (const Parameter& parameter : op.parameters) {
    AssayArgument argument{.name = parameter.name.c_str()};
    floats_.push_back(0);
    if (parameter.is_tensor()) {
      for (const TensorView& view : argument_views(call, parameter.name)) {
        tensors_.push_back(to_dlpack(view));
        if (argument.count++ == 0) argument.tensors = &tensors_.back();
      }
    } else if (parameter.kind == ParameterKind::String) {
      argument.string = call.test_case->option<std::string>(parameter.name).c_str();
    } else if (parameter.kind == ParameterKind::Float) {
      floats_.back() = call.test_case->option<double>(parameter.name);
    } else if (parameter.kind == ParameterKind::IntList) {
      const auto& list = call.test_case->option<IntList>(parameter.name);
      argument.count = std::ssize(list);
      argument.ints = list.data();
    } else {
      argument.count = 1;
      argument.ints =
          &scalars_.emplace_back(parameter.kind == ParameterKind::Bool
                                     ? call.test_case->option<bool>(parameter.name)
                                     : call.test_case->option<std::int64_t>(parameter.name));
    }
    arguments_.push_back(argument);
  }
  for (const OutputView& output : call.outputs) tensors_.push_back(to_dlpack(output));

  call_ = {.op = op.name.c_str(),
           .num_arguments = std::ssize(arguments_),
           .arguments = arguments_.data(),
           .num_outputs = static_cast<std::int64_t>(count_returned(*call.test_case)),
           .outputs = tensors_.data() + call.inputs.size(),
           .user_data = kernel.user_data,
           .stream = is_for_cuda(kernel) ? device::stream() : nullptr,
           .message = message_.data(),
           .message_capacity = std::ssize(message_) - 1,
           .floats = floats_.data()};
}

DLTensor PluginCall::to_dlpack(const TensorView& view) {
  return {.data = const_cast<void*>(view.data),
          .device = {is_for_cuda(kernel_) ? kDLCUDA : kDLCPU, 0},
          .ndim = view.rank(),
          .dtype = {type_code(view.dtype), static_cast<std::uint8_t>(8 * size_of(view.dtype)), 1},
          .shape = extents_.emplace_back(view.sizes).begin(),
          .strides = extents_.emplace_back(view.strides).begin(),
          .byte_offset = 0};
}

void PluginCall::run() {
  message_.front() = '\0';
  const int status = kernel_.run(&call_);
  if (status == ASSAY_OK) return;
  message_.back() = '\0';
  if (status == ASSAY_DECLINED) throw Declined(message_.data());
  throw std::runtime_error(message_.front() != '\0' ? message_.data()
                                                    : "returned status " + std::to_string(status));
}

std::vector<TensorView> PluginCall::results() const {
  const bool partial = kernel_.num_outputs > 0 && kernel_.num_outputs < call_.num_outputs &&
                       !source_.test_case->op->returns_list;
  return {source_.outputs.begin(),
          source_.outputs.begin() + (partial ? kernel_.num_outputs : std::ssize(source_.outputs))};
}

}  // namespace assay
