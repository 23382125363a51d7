#include "backends/libtorch/recycled_results.hpp"

#include <c10/core/CPUAllocator.h>
#include <gtest/gtest.h>

#include <vector>

namespace assay {
namespace {

TEST(RecycledResults, GiveACallTheBlockOfItsLastResult) {
  constexpr std::size_t kBytes = 100000;
  c10::DataPtr result;
  std::vector<std::vector<char>> others;
  const auto call = [&] {
    const RecycledResults recycled([&] { result.clear(); });
    // These would take the result's place if malloc had it back.
    others.emplace_back(kBytes);
    const c10::DataPtr smaller = c10::GetCPUAllocator()->allocate(kBytes / 2);
    result = c10::GetCPUAllocator()->allocate(kBytes);
    return result.get();
  };
  const void* const first = call();
  for (int i = 0; i < 4; ++i) EXPECT_EQ(call(), first);
}

}  // namespace
}  // namespace assay
