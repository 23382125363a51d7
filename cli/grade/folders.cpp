#include "cli/grade/folders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "system/files.hpp"
#include "system/usage_error.hpp"

namespace assay::cli::grading {
namespace {

namespace fs = std::filesystem;

/// A file that cannot be read gets its error when it is loaded, in a row of its own.
std::string text_or_nothing(const fs::path& path) {
  try {
    std::error_code unreadable;
    return fs::is_regular_file(path, unreadable) ? read_text_file(path) : "";
  } catch (const UsageError&) {
    return "";
  }
}

std::string text_at(const nlohmann::json& object, const char* pointer) {
  const nlohmann::json::json_pointer place(pointer);
  return object.contains(place) && object.at(place).is_string() ? object.at(place) : "";
}

class FolderReader {
 public:
  void add(const fs::path& path, const fs::path& inside) {
    FoundFile file{.path = path, .inside = inside};
    const std::string text = text_or_nothing(path);
    if (path.extension() != ".json") {
      read_python(text, file);
    } else if (!read_json(text, file)) {
      return;
    }
    files_.push_back(std::move(file));
  }

  std::vector<FoundFile> take() {
    for (FoundFile& file : files_) {
      file.is_part_of_another = copied_.contains(file.path.lexically_normal()) ||
                                (imported_.contains(file.inside) && !file.has_new_model);
    }
    std::ranges::sort(files_, {}, &FoundFile::path);
    return std::move(files_);
  }

 private:
  void read_python(const std::string& text, FoundFile& file) {
    const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
    file.has_new_model = has("class ModelNew") || has("\nModelNew");
    if (has("get_init_inputs") && has("Model")) file.kind = FileKind::KernelBench;
    if (has("assay.op") || has("from assay import")) file.kind = FileKind::Declarations;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines >> std::ws, line);) {
      if (line.starts_with("import ") || line.starts_with("from ")) read_import(line, file.inside);
    }
  }

  /// A module may lie beside the file that imports it, or in a folder above.
  void read_import(std::string line, const fs::path& importer) {
    line.resize(std::min(line.size(), line.find('#')));
    std::ranges::replace_if(line, [](char each) { return each == ',' || each == '('; }, ' ');
    std::ranges::replace(line, '.', '/');
    std::istringstream words(line);
    std::string keyword, package;
    if (words >> keyword; keyword == "from") words >> package >> keyword;
    if (keyword != "import") return;
    std::vector<fs::path> modules{package};
    for (std::string name; words >> name;) modules.push_back(fs::path(package) / name);
    for (fs::path folder = importer; !folder.empty();) {
      folder = folder.parent_path();
      for (const fs::path& module : modules) {
        const fs::path file = folder / module.relative_path().concat(".py");
        if (file != importer) imported_.insert(file);
      }
    }
  }

  /// False for JSON of another kind, such as results or settings.
  bool read_json(const std::string& text, FoundFile& file) {
    const nlohmann::json fields = nlohmann::json::parse(text, nullptr, false);
    if (fields.is_discarded()) {
      const auto has = [&](const char* key) { return text.find(key) != std::string::npos; };
      file.kind = has("\"axes\"")                               ? FileKind::Definition
                  : has("\"sources\"") || has("\"definition\"") ? FileKind::Solution
                                                                : FileKind::DamagedJson;
    } else if (fields.contains("axes") && fields.contains("name")) {
      file.kind = FileKind::Definition;
      file.definition = text_at(fields, "/name");
    } else if (fields.contains("sources") || fields.contains("spec")) {
      read_solution(fields, file);
    } else {
      return false;
    }
    return true;
  }

  void read_solution(const nlohmann::json& fields, FoundFile& file) {
    file.kind = FileKind::Solution;
    file.definition = text_at(fields, "/definition");
    const std::string entry = text_at(fields, "/spec/entry_point");
    const std::size_t colons = entry.find("::");
    if (colons != std::string::npos) file.entry = entry.substr(colons + 2);
    if (!entry.empty() && !entry.substr(0, colons).ends_with(".py")) {
      file.language = text_at(fields, "/spec/language") + text_at(fields, "/spec/languages/0");
      if (file.language.empty()) file.language = "another language";
    }
    for (const nlohmann::json& source : fields.value("sources", nlohmann::json()))
      copied_.insert((file.path.parent_path() / text_at(source, "/path")).lexically_normal());
  }

  std::vector<FoundFile> files_;
  std::set<fs::path> imported_;  ///< From the top folder.
  std::set<fs::path> copied_;
};

bool is_left_out(const fs::path& folder, const std::string& out_folder) {
  std::error_code unreadable;
  return folder.filename() == "__pycache__" || fs::exists(folder / "pyvenv.cfg", unreadable) ||
         fs::equivalent(folder, out_folder, unreadable);
}

void add_files(const fs::path& root, const std::string& out_folder, FolderReader& reader) {
  std::set<fs::path> visited{fs::canonical(root)};
  fs::recursive_directory_iterator entry(root, fs::directory_options::follow_directory_symlink);
  for (; entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    const bool is_hidden = path.filename().string().starts_with('.');
    std::error_code dangling;
    if (entry->is_directory(dangling)) {
      if (is_hidden || is_left_out(path, out_folder) || !visited.insert(fs::canonical(path)).second)
        entry.disable_recursion_pending();
    } else if (!is_hidden && path.filename() != "__init__.py" &&
               (path.extension() == ".py" || path.extension() == ".json")) {
      reader.add(path, path.lexically_relative(root));
    }
  }
}

}  // namespace

FoundFolder read_folder(const std::string& path, const std::string& out_folder) {
  try {
    const fs::path real = fs::canonical(path);
    FoundFolder folder{.is_one_file = !fs::is_directory(real)};
    folder.name = (folder.is_one_file ? real.parent_path() : real).filename();
    FolderReader reader;
    if (folder.is_one_file) {
      reader.add(path, fs::path(path).filename());
    } else {
      add_files(path, out_folder, reader);
    }
    folder.files = reader.take();
    return folder;
  } catch (const fs::filesystem_error& error) {
    throw UsageError(fmt::format("cannot read '{}': {}.",
                                 error.path1().empty() ? path : error.path1().string(),
                                 error.code().message()));
  }
}

}  // namespace assay::cli::grading
