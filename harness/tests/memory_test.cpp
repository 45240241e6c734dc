#include <gtest/gtest.h>
#include <unistd.h>

#include <backcheck/harness/parallel.hpp>
#include <backcheck/testing/files.hpp>

namespace backcheck::harness {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kVersion2 = "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
constexpr const char* kVersion1 =
    "31 20 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
    "32 20 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    "33 20 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";

/// On a machine with 1,024,000 bytes free. The files' names are under /sys/fs/cgroup.
std::int64_t memory_with(const std::string& mounts, const std::string& cgroups, Files files) {
  for (auto& [name, text] : files) name.insert(0, "sys/fs/cgroup/");
  files.insert(files.end(), {{"proc/meminfo", "MemTotal: 4000 kB\nMemAvailable: 1000 kB\n"},
                             {"proc/self/mountinfo", mounts},
                             {"proc/self/cgroup", cgroups}});
  const testing::ScratchFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    root.write(name, text);
  }
  return available_memory(root.path());
}

TEST(AvailableMemory, IsTheMachinesUnderNoTighterLimit) {
  EXPECT_EQ(memory_with("", "", {}), 1'024'000);
  EXPECT_EQ(memory_with(kVersion2, "0::/a\n", {{"a/memory.max", "max\n"}}), 1'024'000);
  EXPECT_EQ(memory_with(kVersion1, "4:memory:/\n0::/\n",
                        {{"memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
            1'024'000);
  EXPECT_GT(available_memory(), 0);
  EXPECT_LE(available_memory(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(AvailableMemory, IsWhatTheTightestAncestorLeaves) {
  EXPECT_EQ(memory_with(kVersion2, "0::/slurm/job_7/step_0/task_0\n",
                        {{"slurm/job_7/step_0/task_0/memory.max", "max\n"},
                         {"slurm/job_7/step_0/memory.max", "8500\n"},
                         {"slurm/job_7/memory.max", "9000\n"},
                         {"slurm/job_7/memory.stat", "anon 1000\nfile 7000\n"},
                         {"slurm/job_8/memory.max", "10\n"}}),
            8000);
  EXPECT_EQ(memory_with(kVersion1, "5:cpu:/other\n4:memory:/slurm/job_7/step_0\n0::/\n",
                        {{"memory/slurm/job_7/memory.limit_in_bytes", "9000\n"},
                         {"memory/slurm/job_7/memory.stat", "rss 0\ntotal_rss 2000\n"},
                         {"memory/other/memory.limit_in_bytes", "10\n"}}),
            7000);
}

TEST(AvailableMemory, StopsWhereACgroupIsThrottled) {
  EXPECT_EQ(memory_with(kVersion2, "0::/a\n", {{"a/memory.high", "500\n"}}), 500);
  EXPECT_EQ(memory_with(kVersion2, "0::/a\n",
                        {{"a/memory.high", "500\n"}, {"a/memory.stat", "anon 600\n"}}),
            0);
}

TEST(AvailableMemory, IsSeenFromInsideAContainer) {
  EXPECT_EQ(memory_with(kVersion2, "0::/\n", {{"memory.max", "6000\n"}}), 6000);
  EXPECT_EQ(memory_with("32 20 0:28 /docker/a /sys/fs/cgroup/memory ro - cgroup none rw,memory\n",
                        "4:memory:/docker/a\n",
                        {{"memory/memory.stat", "hierarchical_memory_limit 5000\n"}}),
            5000);
}

}  // namespace
}  // namespace backcheck::harness
