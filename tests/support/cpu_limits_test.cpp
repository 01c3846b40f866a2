#include "support/cpu_limits.h"

#include <sched.h>

#include <fstream>
#include <thread>

#include "support/test_helpers.h"

namespace graphopt {
namespace {

class CgroupQuota : public TestWithFolder {
 protected:
  void write(const std::string& name, const std::string& contents) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name)) << contents << '\n';
  }

  std::optional<int> quota() const { return cgroup_cpu_quota(folder()); }
};

TEST_F(CgroupQuota, IsAbsentWithoutCgroups) { EXPECT_EQ(quota(), std::nullopt); }

TEST_F(CgroupQuota, RoundsUp) {
  write("proc/self/cgroup", "0::/");
  for (const auto& [limit, processors] :
       {std::pair{"200000 100000", 2}, {"250000 100000", 3}, {"1000 100000", 1}}) {
    write("sys/fs/cgroup/cpu.max", limit);
    EXPECT_EQ(quota(), processors) << limit;
  }
}

TEST_F(CgroupQuota, IsAbsentWhereUnlimitedOrMalformed) {
  write("proc/self/cgroup", "nonsense\n0::/");
  for (const char* limit : {"max 100000", "", "100000", "100000 0", "-5 100000"}) {
    write("sys/fs/cgroup/cpu.max", limit);
    EXPECT_EQ(quota(), std::nullopt) << limit;
  }
}

TEST_F(CgroupQuota, IsTheSmallestAmongTheAncestors) {
  write("proc/self/cgroup", "0::/pod/box:1/job");
  write("sys/fs/cgroup/pod/cpu.max", "300000 100000");
  write("sys/fs/cgroup/pod/box:1/cpu.max", "800000 100000");
  write("sys/fs/cgroup/pod/box:1/job/cpu.max", "max 100000");
  write("sys/fs/cgroup/pod/sibling/cpu.max", "100000 100000");
  EXPECT_EQ(quota(), 3);
}

TEST_F(CgroupQuota, ReadsVersion1) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/box");
  for (const std::string group : {"box", "other"}) {
    write("sys/fs/cgroup/cpu/" + group + "/cpu.cfs_period_us", "100000");
    write("sys/fs/cgroup/cpu/" + group + "/cpu.cfs_quota_us", group == "box" ? "400000" : "100000");
  }
  EXPECT_EQ(quota(), 4);
  write("sys/fs/cgroup/cpu/box/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(quota(), std::nullopt);
}

TEST(UsableThreads, FollowTheAffinityMask) {
  std::thread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(usable_threads(), 1);
  }).join();
}

}  // namespace
}  // namespace graphopt
