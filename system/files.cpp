#include "system/files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>

#include "system/usage_error.hpp"

namespace assay {

std::string read_text_file(const std::string& path) {
  constexpr std::size_t kMaxTextBytes = 64 << 20;
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (text.size() > kMaxTextBytes) {
      throw UsageError(fmt::format("{} is larger than the limit of 64 MiB", path));
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw UsageError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  }
  if (text.find('\0') != std::string::npos) {
    throw UsageError(fmt::format("{} is not UTF-8 text. If it is UTF-16, save it as UTF-8.", path));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  // Convert lone CRs, or a file that starts with a comment would be read as one comment line.
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  return text;
}

std::error_code replace_file(const std::string& path,
                             const std::function<void(std::ostream&)>& write) {
  const std::string aside = fmt::format("{}.{}.tmp", path, getpid());
  std::ofstream file(aside, std::ios::binary);
  if (file) write(file);
  if (file) file.close();
  if (file && std::rename(aside.c_str(), path.c_str()) == 0) return {};
  const std::error_code error(errno != 0 ? errno : EIO, std::generic_category());
  std::remove(aside.c_str());
  return error;
}

}  // namespace assay
