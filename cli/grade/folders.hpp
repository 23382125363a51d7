#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Reads the folders of `assay grade`, and runs none of their files.
namespace assay::cli::grading {

enum class FileKind {
  Python,       ///< Perhaps an answer, or a module that others import.
  KernelBench,  ///< A problem, or an answer that repeats its problem.
  Declarations,
  Definition,
  Solution,
  DamagedJson,
};

struct FoundFile {
  std::filesystem::path path;    ///< Starts with the folder as the user typed it.
  std::filesystem::path inside;  ///< The rest of `path`.
  FileKind kind = FileKind::Python;
  bool has_new_model = false;  ///< It defines KernelBench's ModelNew.
  /// Another file imports it, or a solution beside it holds a copy of it.
  bool is_part_of_another = false;
  std::string definition;  ///< A definition's name, or that of the one which a solution solves.
  std::string entry;       ///< A solution's function.
  std::string language;    ///< A solution's, if that is one that Python cannot import.
};

struct FoundFolder {
  std::string name;  ///< Of the folder itself, such as "level1".
  bool is_one_file = false;
  std::vector<FoundFile> files;
};

/// `path` is a folder or one file. Hidden folders, environments and `out_folder` are left out.
/// Throws UsageError.
FoundFolder read_folder(const std::string& path, const std::string& out_folder);

}  // namespace assay::cli::grading
