#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "system/cgroup.hpp"

namespace assay {
namespace {

/// A folder that stands for the root of the file system.
class FakeRoot {
 public:
  explicit FakeRoot(const std::map<std::string, std::string>& files) {
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(std::filesystem::path(path + name).parent_path());
      std::ofstream(path + name) << text;
    }
  }
  FakeRoot(const FakeRoot&) = delete;
  FakeRoot& operator=(const FakeRoot&) = delete;
  ~FakeRoot() { std::filesystem::remove_all(path); }

  const std::string path = testing::TempDir() + "cgroup-" + std::to_string(getpid());
};

TEST(Cgroup, TakesTheLeastLimitAboveTheProcess) {
  const FakeRoot root({{"/proc/self/cgroup", "0::/jobs/mine\n"},
                       {"/sys/fs/cgroup/jobs/cpu.max", "250000 100000\n"},
                       {"/sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n"},
                       {"/sys/fs/cgroup/jobs/memory.max", "9000\n"},
                       {"/sys/fs/cgroup/jobs/mine/memory.max", "5000\n"}});
  EXPECT_EQ(cgroup_cores(root.path), 3);
  EXPECT_EQ(cgroup_memory_bytes(root.path), 5000);
}

TEST(Cgroup, ReadsVersion1InsideAContainer) {
  const FakeRoot root({{"/proc/self/cgroup", "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n"},
                       {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                       {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
                       {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"}});
  EXPECT_EQ(cgroup_cores(root.path), 2);
  EXPECT_EQ(cgroup_memory_bytes(root.path), 7000);
}

TEST(Cgroup, MayHaveNoLimit) {
  const FakeRoot root({{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/memory.max", "max\n"}});
  EXPECT_EQ(cgroup_cores(root.path), std::nullopt);
  EXPECT_EQ(cgroup_memory_bytes(root.path), std::nullopt);
}

}  // namespace
}  // namespace assay
