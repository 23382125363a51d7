#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>

#include "reports/files.hpp"
#include "reports/merge.hpp"

namespace assay::reports {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

/// Recurses itself, because std::filesystem's recursive iterator stops at the first unreadable
/// folder.
void find_reports(const fs::path& folder, const fs::path& skipped, std::vector<fs::path>& files,
                  std::vector<std::string>& problems) {
  std::error_code error;
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename() == kJsonFileName) {
      files.push_back(entry->path());
    } else if (entry->is_directory(ignored) && !entry->is_symlink(ignored) &&
               !is_same_file(entry->path(), skipped)) {
      find_reports(entry->path(), skipped, files, problems);
    }
  }
  if (error) problems.push_back("cannot list '" + folder.string() + "': " + error.message());
}

}  // namespace

MergeInputs load_inputs(const std::vector<std::string>& paths, const std::string& out_folder,
                        const std::function<bool()>& is_stopped) {
  MergeInputs inputs;
  std::vector<fs::path> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      files.emplace_back(path);
      continue;
    }
    std::vector<fs::path> found;
    // The output of an earlier merge, in a folder beside the nights, must not count as another
    // night.
    find_reports(path, out_folder, found, inputs.problems);
    if (found.empty()) inputs.problems.push_back("there is no report.json under '" + path + "'");
    std::ranges::sort(found);
    files.insert(files.end(), found.begin(), found.end());
  }

  for (const fs::path& file : files) {
    if (files.size() > 1 && is_same_file(file, fs::path(out_folder) / kJsonFileName)) {
      throw ReportError("the merged report would replace its input '" + file.string() +
                        "'. Name another folder with --out.");
    }
  }

  // Parsing takes most of a merge's time, so a few files are read ahead.
  constexpr std::size_t kReadAhead = 4;
  std::deque<std::future<Report>> reading;
  for (std::size_t i = 0; i < files.size() && !is_stopped(); ++i) {
    while (reading.size() < std::min(kReadAhead, files.size() - i))
      reading.push_back(std::async(read_report, files[i + reading.size()].string()));
    try {
      inputs.reports.push_back({files[i].string(), reading.front().get()});
    } catch (const ReportError& error) {
      inputs.problems.emplace_back(error.what());
    }
    reading.pop_front();
  }
  return inputs;
}

}  // namespace assay::reports
