#include "threading/cpu_limits.h"

#include <sched.h>

#include <fstream>
#include <thread>

#include "common/expectations.h"
#include "platform/cgroup.h"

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

class CgroupMemory : public CgroupQuota {
 protected:
  uint64_t limit(uint64_t swap = 0) const { return cgroup_memory_limit(swap, folder()); }
};

TEST_F(CgroupMemory, IsUnlimitedWhereNoneSetsALimit) {
  EXPECT_EQ(limit(), UINT64_MAX);
  write("proc/self/cgroup", "0::/\n3:memory:/");
  write("sys/fs/cgroup/memory.max", "max");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(limit(/*swap=*/500), UINT64_MAX);
}

TEST_F(CgroupMemory, IsTheSmallestAmongTheAncestorsWithTheSwapThatTheyAllow) {
  write("proc/self/cgroup", "0::/pod/box");
  write("sys/fs/cgroup/pod/memory.max", "3000");
  write("sys/fs/cgroup/pod/box/memory.max", "8000");
  write("sys/fs/cgroup/other/memory.max", "1000");
  EXPECT_EQ(limit(), 3000);
  EXPECT_EQ(limit(/*swap=*/500), 3500);
  write("sys/fs/cgroup/pod/box/memory.swap.max", "0");
  EXPECT_EQ(limit(/*swap=*/500), 3000);
}

TEST_F(CgroupMemory, ReadsVersion1WhereAContainerSeesItsOwnAsTheRoot) {
  write("proc/self/cgroup", "4:cpu,cpuacct:/other\n3:memory:/docker/box");
  write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000");
  write("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "4200");
  EXPECT_EQ(limit(), 4000);
  EXPECT_EQ(limit(/*swap=*/500), 4200);
}

class CpuTopology : public CgroupQuota {
 protected:
  void set_siblings(const std::vector<std::string>& lists) const {
    for (size_t i = 0; i < lists.size(); ++i)
      write("sys/devices/system/cpu/cpu" + std::to_string(i) + "/topology/thread_siblings_list", lists[i]);
  }

  int cores(const std::vector<int>& processors) const { return count_cores(processors, folder()); }
};

TEST_F(CpuTopology, SiblingsInTheMaskCountOnce) {
  set_siblings({"0,2", "1,3", "0,2", "1,3", "4-5", "4-5", "6"});
  EXPECT_EQ(cores({0, 1, 2, 3, 4, 5, 6}), 4);
  EXPECT_EQ(cores({0, 2}), 1);
  EXPECT_EQ(cores({2, 3, 5}), 3);
}

TEST_F(CpuTopology, AnUnknownProcessorIsACore) {
  EXPECT_EQ(cores({0, 1, 7}), 3);
  set_siblings({"0-1", "0-1", ""});
  EXPECT_EQ(cores({0, 1, 2, 7}), 3);
}

TEST(UsableThreads, FollowTheAffinityMask) {
  std::thread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(usable_threads(), 1);
    EXPECT_EQ(usable_processors(), 1);
  }).join();
}

}  // namespace
}  // namespace graphopt
