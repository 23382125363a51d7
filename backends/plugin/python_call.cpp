#include "backends/plugin/python_call.hpp"

#include <fmt/ranges.h>

#include <filesystem>

#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"
#include "system/text.hpp"

namespace assay {
namespace {

/// The structs of assay/plugin.h and DLPack, and a call through them.
constexpr std::string_view kCtypesBinding =
    R"py(from ctypes import c_char_p, c_double, c_int32, c_int64, c_uint8, c_uint16, c_void_p

def struct(**fields):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})

def array_of(kind, items):
    return (kind * len(items))(*items)

I64S = ctypes.POINTER(c_int64)
Tensor = struct(data=c_void_p, device=c_int32, device_id=c_int32, ndim=c_int32, code=c_uint8,
                bits=c_uint8, lanes=c_uint16, shape=I64S, strides=I64S, byte_offset=c_int64)
Argument = struct(name=c_char_p, count=c_int64, tensors=ctypes.POINTER(Tensor), ints=I64S, string=c_char_p)
Call = struct(op=c_char_p, num_arguments=c_int64, arguments=ctypes.POINTER(Argument), num_outputs=c_int64,
              outputs=ctypes.POINTER(Tensor), user_data=c_void_p, stream=c_void_p, message=c_void_p,
              message_capacity=c_int64, floats=ctypes.POINTER(c_double))
Plugin = struct(version=c_int32, num_kernels=c_int32, kernels=c_void_p)

def find_kernel(path, op, name):
    entry = ctypes.CDLL(path).assay_plugin
    entry.restype = ctypes.POINTER(Plugin)
    plugin = entry().contents
    Kernel = struct(op=c_char_p, run=ctypes.CFUNCTYPE(c_int32, ctypes.POINTER(Call)), name=c_char_p,
                    lists=c_char_p * 4, numbers=c_int32 * 5, user_data=c_void_p,
                    supports=c_char_p * (plugin.version > 1))
    kernels = (Kernel * plugin.num_kernels).from_address(plugin.kernels)
    return next(each for each in kernels if (each.op, each.name or b"") == (op.encode(), name.encode()))

def to_dlpack(arrays):
    tensors = []
    for each in arrays:
        address, width, strides = layout_of(each)
        tensors.append(Tensor(address, 1, 0, len(strides), TYPE_CODES[dtype_of(each)], 8 * width, 1,
                              array_of(c_int64, each.shape), array_of(c_int64, strides), 0))
    return array_of(Tensor, tensors)

def call_plugin(kernel, outputs, values):
    arguments = []
    for name, value in values.items():
        items = value if isinstance(value, list) else [] if value is None else [value]
        argument = Argument(name.encode())
        if isinstance(value, str):
            argument.string = value.encode()
        elif items and isinstance(items[0], int):
            argument.count, argument.ints = len(items), array_of(c_int64, items)
        elif items and not isinstance(value, float):
            argument.count, argument.tensors = len(items), to_dlpack(items)
        arguments.append(argument)
    floats = [value if isinstance(value, float) else 0 for value in values.values()]
    message = ctypes.create_string_buffer(512)
    call = Call(kernel.op, len(arguments), array_of(Argument, arguments), len(outputs), to_dlpack(outputs),
                kernel.user_data, None, ctypes.addressof(message), 511, array_of(c_double, floats))
    if kernel.run(call) != 0:
        raise RuntimeError(message.value)

)py";

#define ASSAY_ROW(member, name, torch, aten, safetensors, dlpack, ...) \
  std::pair<const char*, int>{torch, dlpack},
constexpr std::array kTypeCodesByName{ASSAY_FOR_EACH_DTYPE(ASSAY_ROW)};
#undef ASSAY_ROW

}  // namespace

PythonCall plugin_python_call(const std::string& path, const AssayKernel& kernel,
                              const Call& call) {
  const Case& test_case = *call.test_case;
  const Op& op = *test_case.op;
  std::vector<std::string> codes, values;
  for (const auto& [name, code] : kTypeCodesByName)
    codes.push_back(fmt::format("{}={}", name, code));
  for (const Parameter& parameter : op.parameters) {
    const std::string name = python_string(parameter.name);
    values.push_back(fmt::format("{}: {}", name,
                                 parameter.is_tensor()
                                     ? "inputs[" + name + "]"
                                     : python_text(test_case.option_value(parameter.name))));
  }
  const std::size_t passed = count_returned(test_case);
  const bool is_partial =
      kernel.num_outputs > 0 && std::cmp_less(kernel.num_outputs, passed) && !op.returns_list;
  bool has_negative_stride = false;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i)
    has_negative_stride = has_negative_stride || test_case.operand(i).reversed != 0;
  return {.set_up = fmt::format(
              "{}TYPE_CODES = dict({})\nkernel = find_kernel({}, {}, {})\n", kCtypesBinding,
              fmt::join(codes, ", "), python_string(std::filesystem::absolute(path).string()),
              python_string(op.name), python_string(kernel.name != nullptr ? kernel.name : "")),
          .statements = fmt::format(
              "call_plugin(kernel, outputs[:{}], {{{}}})\nresults = outputs[:{}]\n", passed,
              fmt::join(values, ", "), is_partial ? kernel.num_outputs : std::ssize(call.outputs)),
          .uses_numpy = has_negative_stride};
}

}  // namespace assay
