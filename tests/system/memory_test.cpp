#include <gmock/gmock.h>

#include <atomic>

#include "system/memory_limits.hpp"
#include "system/shared_memory.hpp"
#include "system/shared_object.hpp"
#include "system/shared_regions.hpp"
#include "system/worker.hpp"

namespace assay {
namespace {

TEST(SharedMemory, IsTheSameThroughEveryMapping) {
  SharedMemory memory;
  memory.grow_to(8192);
  const void* address = nullptr;
  {
    const Mapping first(memory.path(), 8192, 4096), second(memory.path(), 8192, 4096);
    static_cast<char*>(first.data())[5000] = 7;
    EXPECT_EQ(static_cast<char*>(second.data())[5000], 7);
    address = static_cast<char*>(first.data()) + 100;
    ASSERT_NE(find_shared_region(address), nullptr);
    EXPECT_EQ(find_shared_region(address)->read_only_bytes, 4096);
  }
  EXPECT_EQ(find_shared_region(address), nullptr);
}

TEST(SharedObject, ShowsWhatAWorkerWrote) {
  const auto number = make_in_shared_memory<std::atomic<int>>();
  Worker worker([&](const Channel&) { *number = 5; });
  worker.receive(Seconds(60));
  EXPECT_EQ(*number, 5);
}

TEST(MemoryLimits, AreInBytes) {
  EXPECT_GT(available_memory_bytes(), 64 << 20);
  EXPECT_LE(available_memory_bytes(), physical_memory_bytes());
}

}  // namespace
}  // namespace assay
