#include "ops/intervals/trace.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

// python/assay/recorder/trace.py describes the format.
namespace assay::intervals {
namespace {

using Json = nlohmann::json;

TensorRef parse_tensor(const Json& json, const Trace& trace) {
  if (json.is_null()) return {};
  const Json& fields = json.at("tensor");
  const auto storage = fields.at(0).get<std::int64_t>();
  const StorageInfo& info = trace.storages.at(storage);
  Layout layout{fields.at(1).get<Shape>(), fields.at(2).get<Shape>(),
                fields.at(3).get<std::int64_t>()};
  if (layout.count() == 0) {
    layout.offset = 0;
  } else if (layout.strides.size() != layout.sizes.size() ||
             layout.offset_of(layout.count() - 1) >= info.size) {
    throw std::out_of_range("a tensor lies outside its storage");
  }
  return {storage, info.type, std::move(layout)};
}

std::vector<TensorRef> parse_tensors(const Json& json, const Trace& trace) {
  std::vector<TensorRef> tensors;
  for (const Json& item : json) tensors.push_back(parse_tensor(item, trace));
  return tensors;
}

Argument parse_argument(const Json& json, const Trace& trace) {
  using enum Argument::Kind;
  Argument result;
  if (json.is_boolean() || json.is_number_integer()) {
    result.kind = json.is_boolean() ? Bool : Integer;
    result.integer = json.is_boolean() ? json.get<bool>() : json.get<std::int64_t>();
    result.number = static_cast<double>(result.integer);
  } else if (json.is_number() || json.contains("float")) {
    result.kind = Float;
    result.number = json.is_number()
                        ? json.get<double>()
                        : std::strtod(json["float"].get<std::string>().c_str(), nullptr);
    if (json.is_object()) result.radius = json.value("radius", 0.0);
  } else if (json.is_string()) {
    result.kind = String;
    result.text = json.get<std::string>();
  } else if (json.is_array()) {
    result.kind = List;
    for (const Json& item : json) result.items.push_back(parse_argument(item, trace));
  } else if (json.is_object()) {
    result.kind = Tensor;
    result.tensor = parse_tensor(json, trace);
  }
  return result;
}

Trace parse_parts(const Json& json, std::string_view constants) {
  Trace trace;
  for (const Json& storage : json.at("storages")) {
    StorageInfo info{&element_type(storage.at(0).get<std::string>()),
                     storage.at(1).get<std::int64_t>()};
    if (!storage.at(2).is_null()) {
      const auto bytes = static_cast<std::size_t>(info.size * info.type->bytes);
      info.constant = constants.substr(storage[2].get<std::size_t>(), bytes);
      if (info.constant.size() != bytes) throw std::out_of_range("a constant is cut short");
    }
    trace.storages.push_back(info);
  }
  trace.inputs = parse_tensors(json.at("inputs"), trace);
  trace.outputs = parse_tensors(json.at("outputs"), trace);
  for (const Json& call : json.at("calls")) {
    Instruction& instruction = trace.instructions.emplace_back();
    instruction.op = call.at(0).get<std::string>();
    instruction.schema = call.at(1).get<std::string>();
    for (const auto& [name, value] : call.at(2).items()) {
      instruction.arguments.emplace_back(parse_argument(value, trace)).name = name;
    }
    instruction.results = parse_tensors(call.at(3), trace);
  }
  return trace;
}

}  // namespace

const Argument& Instruction::operator[](std::string_view name) const {
  static const Argument kNone;
  const auto found = std::ranges::find(arguments, name, &Argument::name);
  return found == arguments.end() ? kNone : *found;
}

Trace parse_trace(std::string_view bytes) {
  const auto malformed = [](const std::exception& error) {
    return std::runtime_error(std::string("the reference's trace is malformed: ") + error.what());
  };
  try {
    const std::size_t end = bytes.find('\0');
    return parse_parts(Json::parse(bytes.substr(0, end)), bytes.substr(end + 1));
  } catch (const Json::exception& error) {
    throw malformed(error);
  } catch (const std::logic_error& error) {
    throw malformed(error);
  }
}

}  // namespace assay::intervals
