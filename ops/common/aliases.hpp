#pragma once

#include <string>
#include <vector>

namespace assay::ops {

/// Each of the usual names for an op's main input stands for the others.
inline std::vector<std::string> aliases_of(const std::string& name) {
  std::vector<std::string> usual{"self", "input", "x"};
  if (std::erase(usual, name) == 0) usual.clear();
  return usual;
}

}  // namespace assay::ops
