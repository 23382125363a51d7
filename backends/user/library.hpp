#pragma once

#include <dlfcn.h>

#include <cfenv>
#include <filesystem>
#include <string>

#include "system/usage_error.hpp"

namespace assay {

/// Throws UsageError if `path` is not a file, and calls the library `what` in the message.
inline void require_library(const std::string& what, const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) {
    throw UsageError("the " + what + " '" + path + "' is not a file. Build it, or fix the path.");
  }
}

/// Loads a user's shared library and never unloads it. Returns null on failure; see `dlerror`.
/// Throws as `require_library` does.
inline void* open_library(const std::string& what, const std::string& path) {
  require_library(what, path);
  // A library linked with -ffast-math turns subnormals off as it loads, for the oracle too.
  std::fenv_t environment;
  std::fegetenv(&environment);
  void* const library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  std::fesetenv(&environment);
  return library;
}

}  // namespace assay
