#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/registry.hpp"
#include "reports/model/failure_kind.hpp"

namespace assay {

/// A comparison of one of a case's traits with a number, such as "self.numel >= 65520".
struct Condition {
  std::string trait;
  std::string comparison;
  std::int64_t value = 0;
};

/// An accepted failure. docs/known-failures.md has the file format.
struct KnownFailure {
  std::string source;  ///< File and line.
  std::string kernel;  ///< A SPEC, in which * stands for any text.
  std::vector<std::string> ops;
  std::vector<DType> dtypes;  ///< Empty means all.
  std::vector<FailureKind> kinds;
  std::vector<Condition> conditions;  ///< All must hold.
  std::string reason;
  std::optional<Case> example;  ///< A case that should still fail in this way.
  bool is_shipped = false;

  bool names_kernel(std::string_view kernel_spec) const;
  /// Whether the kernel, op and dtype match this entry.
  bool concerns(std::string_view kernel_spec, const Case& test_case) const;
  bool conditions_hold(const Traits& traits) const;
  bool has_kind(FailureKind kind) const;
  std::string summary() const;
};

using KnownFailures = std::vector<KnownFailure>;

/// The back ends' shipped lists, followed by the entries of `files`. The name "none" among
/// them leaves the shipped lists out. Throws UsageError.
KnownFailures load_known_failures(const std::vector<std::string>& files, const Registry& registry);

/// The first entry that accepts this failure, or null.
const KnownFailure* find_known(const KnownFailures& known, std::string_view kernel_spec,
                               const Call& call, FailureKind kind);

}  // namespace assay
