#include "fuzz/shrink/earlier_calls.hpp"

namespace assay::fuzz {
namespace {

constexpr std::size_t kMostEarlierCalls = 8;
/// A race must not pass for a failure that needs an earlier call.
constexpr int kConfirmations = 3;

/// Drops ever shorter runs of the earlier calls, for as long as the case still fails.
void drop_earlier_calls(Case& test_case, const StillFails& fails) {
  for (std::ptrdiff_t run = std::ssize(test_case.earlier); run > 1;) {
    run = (run + 1) / 2;
    for (std::ptrdiff_t start = 0;
         start < std::ssize(test_case.earlier) && run < std::ssize(test_case.earlier);) {
      Case fewer = test_case;
      const auto first = fewer.earlier.begin() + start;
      fewer.earlier.erase(first, first + std::min(run, fewer.earlier.end() - first));
      const std::optional<bool> still_fails = fails(fewer);
      if (!still_fails) return;
      if (*still_fails) {
        test_case = std::move(fewer);
      } else {
        start += run;
      }
    }
  }
}

}  // namespace

std::optional<Case> with_earlier_calls(const SearchConfig& config, const FailingCase& failing,
                                       const StillFails& fails_when_fresh) {
  Case test_case = failing.test_case;
  bool fails = false;
  for (std::size_t count = 1; count <= 4096 && !fails; count *= 16) {
    std::vector<Case> earlier = failing.history.ends(config, failing.kernel, count);
    if (earlier.size() <= test_case.earlier.size()) return std::nullopt;
    test_case.earlier = std::move(earlier);
    const std::optional<bool> result = fails_when_fresh(test_case);
    if (!result) return std::nullopt;
    fails = *result;
  }
  if (!fails) return std::nullopt;
  drop_earlier_calls(test_case, fails_when_fresh);
  if (test_case.earlier.size() > kMostEarlierCalls) return std::nullopt;
  for (int i = 0; i < kConfirmations; ++i) {
    if (fails_when_fresh(failing.test_case) != false || fails_when_fresh(test_case) != true)
      return std::nullopt;
  }
  return test_case;
}

}  // namespace assay::fuzz
