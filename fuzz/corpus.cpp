#include "fuzz/corpus.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <set>

#include "harness/case/case_text.hpp"
#include "system/files.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay::fuzz {
namespace fs = std::filesystem;

std::vector<Case> load_corpus(const std::string& folder, const OpSet& ops) {
  std::vector<fs::path> files;
  try {
    fs::create_directories(folder);
    std::set<fs::path> visited{fs::canonical(folder)};
    for (fs::recursive_directory_iterator walk(folder,
                                               fs::directory_options::follow_directory_symlink);
         walk != end(walk); ++walk) {
      const fs::directory_entry& entry = *walk;
      // A link may lead back to a folder that was read already.
      if (entry.is_directory() && !visited.insert(fs::canonical(entry)).second)
        walk.disable_recursion_pending();
      // Hidden files are those that editors and macOS leave beside the real ones.
      const bool hidden = entry.path().filename().string().starts_with('.');
      if (strcasecmp(entry.path().extension().c_str(), ".case") == 0 && !hidden)
        files.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    throw UsageError(
        fmt::format("cannot use {} as a corpus folder: {}", folder, error.code().message()));
  }
  std::ranges::sort(files);
  std::vector<Case> cases;
  for (const fs::path& file : files)
    std::ranges::move(read_case_file(file, ops), std::back_inserter(cases));
  return cases;
}

std::optional<std::string> save_to_corpus(const std::string& folder, const Failure& failure) {
  const fs::path path = fs::path(folder) / fmt::format("{}-{:016x}.case", failure.op,
                                                       stable_hash(failure.shrunk_case));
  std::error_code error;
  if (fs::exists(path, error)) return std::nullopt;

  std::string comment =
      fmt::format("{} failure of {}", name_of(failure.finding.kind), failure.kernel);
  std::ranges::replace_if(comment, [](unsigned char c) { return c < ' '; }, ' ');
  error = replace_file(path, [&](std::ostream& file) {
    file << "# " << comment << "\n" << failure.shrunk_case << "\n";
  });
  if (!error) return std::nullopt;
  return fmt::format("could not add {} to the corpus: {}", path.string(), error.message());
}

}  // namespace assay::fuzz
