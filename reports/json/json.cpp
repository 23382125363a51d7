#include "reports/json.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "reports/json/schema.hpp"
#include "reports/verdict.hpp"

namespace assay::reports {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;

/// Collects the fields of one object.
struct Writer {
  Json object = Json::object();

  template <class T>
  void operator()(const char* name, T& value) {
    object[name] = encode(value);
  }

  template <class T>
  void operator()(const char* name, std::optional<T>& value) {
    if (value) (*this)(name, *value);
  }

  template <class T>
  static Json encode(T& value) {
    if constexpr (std::same_as<T, std::uint64_t>) {
      return std::to_string(value);  // JavaScript and jq round numbers above 2^53.
    } else if constexpr (std::is_enum_v<T>) {
      return std::string(name_of(value));
    } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
      return value;
    } else if constexpr (List<T>) {
      Json array = Json::array();
      for (auto& item : value) array.push_back(encode(item));
      return array;
    } else {
      Writer writer;
      schema::fields(writer, value);
      return std::move(writer.object);
    }
  }
};

/// Reads the value at one path. Fields that are absent keep their defaults, and unknown ones are
/// ignored, so that files stay readable as fields are added.
struct Reader {
  const Json& json;
  std::string path;

  template <class T>
  void operator()(const char* name, T& value) const {
    const auto member = json.find(name);
    if (member != json.end()) Reader{*member, path + "." + name}.decode(value);
  }

  void require(bool holds, std::string_view what) const {
    if (!holds) throw ReportError(path + " is not " + std::string(what));
  }

  void decode(bool& value) const {
    require(json.is_boolean(), "true or false");
    value = json.get<bool>();
  }

  void decode(std::string& value) const {
    require(json.is_string(), "a string");
    value = json.get_ref<const std::string&>();
  }

  void decode(double& value) const {
    require(json.is_number() || json.is_null(), "a number");
    value = json.is_null() ? std::numeric_limits<double>::quiet_NaN() : json.get<double>();
  }

  void decode(std::uint64_t& value) const {
    std::string digits;
    decode(digits);
    const char* end = digits.data() + digits.size();
    const auto parsed = std::from_chars(digits.data(), end, value);
    require(parsed.ec == std::errc{} && parsed.ptr == end, "a 64-bit number in decimal");
  }

  template <class T>
  void decode(std::optional<T>& value) const {
    if (!json.is_null()) decode(value.emplace());
  }

  template <class T>
  void decode(std::vector<T>& items) const {
    require(json.is_array(), "an array");
    for (const Json& item : json) {
      const Reader reader{item, path + "[" + std::to_string(items.size()) + "]"};
      reader.decode(items.emplace_back());
    }
  }

  template <class T>
  void decode(T& value) const {
    if constexpr (std::is_integral_v<T>) {
      // Up to 2^53 a count is exact in every reader, and sums of counts have room to grow.
      constexpr auto kLargest = std::min<std::uint64_t>(std::numeric_limits<T>::max(), 1ULL << 53);
      require(json.is_number_unsigned() && json.get<std::uint64_t>() <= kLargest, "a count");
      value = static_cast<T>(json.get<std::uint64_t>());
    } else if constexpr (std::is_enum_v<T>) {
      std::string name;
      decode(name);
      const auto names = schema::names_of(value);
      const auto match = std::ranges::find(names, name);
      require(match != names.end(), "a name that this version of assay knows");
      value = static_cast<T>(match - names.begin());
    } else {
      require(json.is_object(), "an object");
      schema::fields(*this, value);
    }
  }
};

/// The library copies values recursively, so a deeply nested file would overflow the stack. Its
/// parser callback could count the depth too, but takes quadratic time on long arrays.
void refuse_deep_nesting(std::string_view text) {
  constexpr int kDeepest = 32;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth > kDeepest) throw ReportError("it is nested too deeply to be a report");
  }
}

Json parse_tree(std::string_view text) {
  refuse_deep_nesting(text);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw ReportError(error.byte > text.size()
                          ? "it ends in the middle of its JSON"
                          : "it is not valid JSON at byte " + std::to_string(error.byte));
  } catch (const Json::out_of_range&) {
    throw ReportError("it holds a number that is too large");
  }
}

}  // namespace

std::string to_json(const Report& report) {
  const Verdict verdict = verdict_of(report);
  Writer writer;
  writer.object["schema_version"] = kSchemaVersion;
  writer.object["verdict"] = std::string(name_of(verdict.outcome));
  writer.object["exit_status"] = exit_status(verdict.outcome);
  writer.object["summary"] = verdict.summary;
  Report copy = report;  // The schema takes mutable references, for the reader's sake.
  schema::fields(writer, copy);
  return writer.object.dump(1, '\t', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

Report parse_json(std::string_view text) {
  const Json json = parse_tree(text);
  if (!json.contains("schema_version")) {
    throw ReportError("it has no schema_version, so it is not a report of assay");
  }
  const Reader reader{json, ""};
  int version = 0;
  reader("schema_version", version);
  if (version != kSchemaVersion) {
    throw ReportError("its schema_version is " + std::to_string(version) +
                      " and this assay reads " + std::to_string(kSchemaVersion) +
                      (version > kSchemaVersion ? ", so it needs a newer assay" : ""));
  }
  Report report;
  reader.decode(report);
  return report;
}

}  // namespace assay::reports
