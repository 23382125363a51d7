#include "ops/intervals/dispatcher.hpp"

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>

#include <stdexcept>

namespace assay::intervals {
namespace {

using Supply = std::function<Numbers(const Argument&)>;

at::ScalarType scalar_type(const ElementType& type) {
  return c10::getStringToDtypeMap().at(std::string(type.name));
}

at::Tensor to_tensor(Numbers numbers) {
  if (numbers.values.empty()) numbers.values.resize(1);
  auto values = std::make_shared<std::vector<double>>(std::move(numbers.values));
  const at::Tensor tensor =
      at::from_blob(values->data(), numbers.sizes, [values](void*) {}, at::kDouble);
  return numbers.type ? tensor.to(scalar_type(*numbers.type)) : tensor;
}

Numbers to_numbers(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const at::Tensor dense = tensor.to(at::kDouble).contiguous();
  const double* first = dense.const_data_ptr<double>();
  return {dense.sizes().vec(), {first, first + dense.numel()}};
}

c10::IValue to_value(const Argument& argument, c10::TypePtr type, const Supply& supply) {
  using enum Argument::Kind;
  if (argument.kind == None) return {};
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  if (argument.kind == Tensor) return to_tensor(supply(argument));
  if (argument.kind == String) return argument.text;
  if (const auto list = type->cast<c10::ListType>()) {
    c10::impl::GenericList items(list->getElementType());
    for (const Argument& item : argument.items) {
      items.push_back(to_value(item, list->getElementType(), supply));
    }
    return items;
  }
  if (type->kind() == c10::TypeKind::TensorType) return to_tensor({{}, {argument.number}});
  if (argument.kind == Float || type->kind() == c10::TypeKind::FloatType) return argument.number;
  if (argument.kind == Bool || type->kind() == c10::TypeKind::BoolType) {
    return argument.integer != 0;
  }
  return argument.integer;
}

}  // namespace

std::vector<Numbers> dispatch(const Instruction& instruction, const Supply& supply) try {
  const c10::InferenceMode no_autograd;
  const std::size_t dot = instruction.schema.find('.');
  const auto op = c10::Dispatcher::singleton().findSchema(
      {instruction.schema.substr(0, dot), instruction.schema.substr(dot + 1)});
  if (!op) throw std::runtime_error("LibTorch has no such op");
  std::vector<c10::IValue> stack;
  for (const c10::Argument& formal : op->schema().arguments()) {
    const Argument& argument = instruction[formal.name()];
    if (formal.is_out()) {
      stack.emplace_back(at::empty({0}, at::kDouble));
    } else if (argument.kind == Argument::Kind::None && formal.default_value()) {
      stack.push_back(*formal.default_value());
    } else {
      stack.push_back(to_value(argument, formal.type(), supply));
    }
  }
  op->callBoxed(stack);
  std::vector<Numbers> results;
  for (const c10::IValue& result : stack) {
    if (result.isTensor()) results.push_back(to_numbers(result.toTensor()));
    if (!result.isTensorList()) continue;
    for (const at::Tensor& item : result.toTensorVector()) results.push_back(to_numbers(item));
  }
  return results;
} catch (const c10::Error& error) {
  throw std::runtime_error(error.what_without_backtrace());
}

std::vector<double> reinterpret(std::vector<double> numbers, const ElementType& from,
                                const ElementType& to) {
  const Shape sizes{static_cast<std::int64_t>(numbers.size())};
  const at::Tensor stored = to_tensor({sizes, std::move(numbers), &from});
  std::vector<double> result(sizes[0] * from.bytes / to.bytes);
  const auto* bytes = static_cast<const char*>(stored.const_data_ptr());
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = to.load(bytes + i * to.bytes);
  return result;
}

}  // namespace assay::intervals
