#include "harness/case/safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "assay/elements.hpp"
#include "system/files.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

static_assert(std::endian::native == std::endian::little);

using Json = nlohmann::json;

constexpr std::uint64_t kLengthBytes = 8;
constexpr std::uint64_t kMostHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadataKey = "__metadata__";

std::uint64_t bytes_of(const TensorType& type) { return product(type.sizes) * size_of(type.dtype); }

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {
    std::error_code error;
    file_bytes_ = std::filesystem::file_size(path, error);
    if (error) fail("cannot be read: " + error.message());
    file_.open(path, std::ios::binary);
    if (!file_) fail(std::string("cannot be read: ") + std::strerror(errno));
  }

  /// Checks the tensor, and moves to its first element.
  void find(const std::string& key, const TensorType& type) {
    const Json header = read_header();
    if (key == kMetadataKey || !header.contains(key)) {
      std::vector<std::string> keys;
      for (const auto& item : header.items()) keys.push_back(item.key());
      std::erase(keys, kMetadataKey);
      fail(keys.empty() ? "holds no tensor" : unknown_name_message("tensor", key, keys));
    }

    std::string dtype;
    std::vector<std::int64_t> shape;
    std::array<std::uint64_t, 2> offsets{};
    try {
      header[key].at("dtype").get_to(dtype);
      header[key].at("shape").get_to(shape);
      header[key].at("data_offsets").get_to(offsets);
    } catch (const Json::exception&) {
      fail(fmt::format("the header of '{}' lacks a valid dtype, shape or data_offsets", key));
    }
    if (dtype != names_of(type.dtype).safetensors_name || !std::ranges::equal(shape, type.sizes)) {
      fail(fmt::format("'{}' is {} {}, but the case says {}{}", key, dtype, Json(shape).dump(),
                       name_of(type.dtype), to_string(type.sizes)));
    }
    const auto [begin, end] = offsets;
    if (end < begin || end - begin != bytes_of(type)) {
      fail(fmt::format("'{}' needs {} bytes, but its data_offsets are [{},{}]", key, bytes_of(type),
                       begin, end));
    }
    const std::uint64_t data_bytes = file_bytes_ - static_cast<std::uint64_t>(file_.tellg());
    if (end > data_bytes) {
      fail(fmt::format("is cut short: '{}' ends {} bytes past its end", key, end - data_bytes));
    }
    file_.seekg(static_cast<std::streamoff>(begin), std::ios::cur);
  }

  void read(void* destination, std::uint64_t bytes) {
    file_.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes));
    if (!file_) fail("is cut short, or is not a .safetensors file");
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    static const std::set<std::string> kOtherFormats{".npy", ".npz", ".pt", ".pth", ".bin"};
    const bool is_other = kOtherFormats.contains(std::filesystem::path(path_).extension());
    throw UsageError(
        path_ + ": " + problem +
        (is_other ? ". assay reads only .safetensors. Load the tensor in Python, and write it with "
                    "safetensors.torch.save_file({\"KEY\": tensor}, \"NAME.safetensors\")"
                  : ""));
  }

  Json read_header() {
    std::uint64_t length = 0;
    read(&length, kLengthBytes);
    if (length > kMostHeaderBytes) {
      fail("is not a .safetensors file: it does not start with the length of a header");
    }
    if (length > file_bytes_ - kLengthBytes) fail("is cut short inside its header");
    std::string text(length, ' ');
    read(text.data(), length);
    Json header = Json::parse(text, nullptr, false);
    if (!header.is_object()) fail("is not a .safetensors file: its header is not a JSON object");
    return header;
  }

  const std::string& path_;
  std::ifstream file_;
  std::uint64_t file_bytes_ = 0;
};

void write_elements(std::ostream& file, const TensorView& view) {
  if (view.is_contiguous()) {
    file.write(static_cast<const char*>(view.data),
               static_cast<std::streamsize>(bytes_of(view.type())));
    return;
  }
  for (std::int64_t i = 0; i < view.numel(); ++i) {
    file.write(static_cast<const char*>(element_address(view, i)), size_of(view.dtype));
  }
}

}  // namespace

void check_safetensor(const std::string& path, const std::string& key, const TensorType& type) {
  Reader(path).find(key, type);
}

void read_safetensor(const std::string& path, const std::string& key, const OutputView& view) {
  Reader reader(path);
  reader.find(key, view.type());
  if (view.is_contiguous()) {
    reader.read(view.data, bytes_of(view.type()));
  } else {
    for (std::int64_t i = 0; i < view.numel(); ++i)
      reader.read(element_address(view, i), size_of(view.dtype));
  }
  if (view.dtype != DType::Bool) return;
  // Kernels may rely on a bool being 0 or 1.
  for (std::int64_t i = 0; i < view.numel(); ++i) set_integer(view, i, integer_at(view, i));
}

void write_safetensors(const std::string& path, std::vector<KeyedTensor> tensors,
                       const std::string& case_text) {
  // The format allows no gaps, so only this order aligns every tensor for readers that map the
  // file.
  std::ranges::stable_sort(tensors, std::greater{},
                           [](const KeyedTensor& tensor) { return size_of(tensor.view.dtype); });
  Json header;
  header[kMetadataKey]["case"] = case_text;
  std::uint64_t offset = 0;
  for (const auto& [key, view] : tensors) {
    const std::uint64_t end = offset + bytes_of(view.type());
    header[key] = {{"dtype", names_of(view.dtype).safetensors_name},
                   {"shape", std::vector(view.sizes.begin(), view.sizes.end())},
                   {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();

  const std::error_code error = replace_file(path, [&](std::ostream& file) {
    file.write(reinterpret_cast<const char*>(&length), kLengthBytes) << text;
    for (const KeyedTensor& tensor : tensors) write_elements(file, tensor.view);
  });
  if (error) throw UsageError(fmt::format("cannot write {}: {}", path, error.message()));
}

}  // namespace assay
