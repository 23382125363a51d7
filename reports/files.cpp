#include "reports/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <list>
#include <memory>
#include <set>

#include "reports/content/failures.hpp"
#include "reports/html.hpp"
#include "reports/json.hpp"
#include "reports/junit.hpp"
#include "reports/known_draft.hpp"
#include "reports/markdown.hpp"

namespace assay::reports {
namespace {

namespace fs = std::filesystem;

struct Format {
  const char* file_name;
  std::string (*render)(const Report&);
};

constexpr std::array kFormats{Format{kJsonFileName, to_json}, Format{"report.html", to_html},
                              Format{"report.md", to_markdown}, Format{"junit.xml", to_junit}};

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail(const std::string& action, const fs::path& path, const std::string& cause) {
  throw ReportError("cannot " + action + " '" + path.string() + "': " + cause);
}

std::string last_error() { return std::generic_category().message(errno); }

/// New contents for a file, kept beside it until commit().
class StagedFile {
 public:
  explicit StagedFile(const fs::path& target)
      : target_(target),
        temporary_(target.parent_path() /
                   ("." + target.filename().string() + "." + std::to_string(getpid()))) {}

  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { std::remove(temporary_.c_str()); }

  void write(const std::string& contents) const {
    std::error_code ignored;
    if (fs::is_directory(target_, ignored)) fail("write", target_, "it is a folder");
    const File file(std::fopen(temporary_.c_str(), "wb"));
    if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
        std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0) {
      fail("write", target_, last_error());
    }
  }

  void commit() const {
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail("write", target_, last_error());
  }

 private:
  fs::path target_;
  fs::path temporary_;
};

void create_folder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("create the folder", folder, error.message());
}

std::string read_file(const std::string& path) {
  constexpr std::uintmax_t kLargest = 256 << 20;
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) throw ReportError(error.message());
  if (size > kLargest) throw ReportError("it is larger than the limit of 256 MiB");

  std::string contents(size, '\0');
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) throw ReportError(last_error());
  contents.resize(std::fread(contents.data(), 1, size, file.get()));
  return contents;
}

}  // namespace

Report read_report(const std::string& path) {
  try {
    return parse_json(read_file(path));
  } catch (const ReportError& error) {
    fail("read", path, error.what());
  }
}

void prepare_folder(const std::string& folder) {
  create_folder(folder);
  for (const Format& format : kFormats) StagedFile(fs::path(folder) / format.file_name).write("");
}

void set_report_aside(const std::string& folder, const std::vector<std::string>& inputs) {
  std::error_code ignored;
  for (const Format& format : kFormats) {
    const fs::path file = fs::path(folder) / format.file_name;
    const auto is_it = [&](const std::string& input) {
      return fs::equivalent(input, file, ignored);
    };
    if (fs::is_regular_file(file, ignored) && std::ranges::none_of(inputs, is_it))
      fs::rename(file, file.string() + ".old", ignored);
  }
}

void write_report(const Report& report, const std::string& folder) {
  create_folder(folder);
  std::list<StagedFile> files;
  std::set<fs::path> tests;
  for (const Format& format : kFormats) {
    files.emplace_back(fs::path(folder) / format.file_name).write(format.render(report));
  }
  for (const Failure& failure : report.fuzz ? report.fuzz->failures : std::vector<Failure>()) {
    const fs::path test = fs::path(folder) / test_file_name(failure);
    // The name follows from the text, so a file of that name is this test, or the user's edit of
    // it.
    std::error_code ignored;
    if (failure.test.empty() || !tests.insert(test).second || fs::exists(test, ignored)) continue;
    files.emplace_back(test).write(failure.test);
  }
  // An earlier draft may be an input of this run, or hold the user's edits, so it only grows.
  const fs::path draft = fs::path(folder) / kKnownDraftFileName;
  std::error_code absent;
  const std::string entries =
      to_known_draft(report, fs::is_regular_file(draft, absent) ? read_file(draft) : "");
  if (!entries.empty()) files.emplace_back(draft).write(entries);
  for (const StagedFile& file : files) file.commit();
}

}  // namespace assay::reports
