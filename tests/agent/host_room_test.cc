// The memory that a saved copy may take, under each kind of limit.
#include "cupti_agent/counters/replay/host_room.h"

#include <gtest/gtest.h>

#include "tests/support/harness.h"

namespace klt::test {
namespace {

class HostRoom : public testing::Test {
 protected:
  // `files` are pairs of a path and its text, on a machine with 1,024,000 bytes available.
  uint64_t RoomWith(const std::vector<std::pair<std::string, std::string>>& files) const {
    box.Run(
        "mkdir -p proc/self; printf 'MemTotal: 9000 kB\\nMemAvailable: 1000 kB\\n' >proc/meminfo");
    for (const auto& [path, text] : files) {
      box.Run("mkdir -p $(dirname " + path + ")");
      box.Write(path, text);
    }
    return agent::AvailableHostBytes(box.Run("printf %s $PWD").out);
  }

  const Sandbox box;
};

TEST_F(HostRoom, IsTheMachinesWithoutALimit) {
  EXPECT_EQ(RoomWith({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}),
            1'024'000);
}

TEST_F(HostRoom, HonoursTheLimitOfAnAncestorWithoutCountingItsPageCache) {
  EXPECT_EQ(RoomWith({{"proc/self/cgroup", "0::/slurm/job_7/step_0/task_1\n"},
                      {"sys/fs/cgroup/slurm/job_7/step_0/task_1/memory.max", "max\n"},
                      {"sys/fs/cgroup/slurm/job_7/memory.max", "9000\n"},
                      {"sys/fs/cgroup/slurm/job_7/memory.current", "8000\n"},
                      {"sys/fs/cgroup/slurm/job_7/memory.stat",
                       "anon 5000\nfile 3000\ninactive_file 2000\nactive_file 500\n"}}),
            3500);
}

TEST_F(HostRoom, HonoursVersion1InAContainerThatSeesOnlyItsOwnGroup) {
  EXPECT_EQ(RoomWith({{"proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n"},
                      {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n"},
                      {"sys/fs/cgroup/memory/memory.usage_in_bytes", "8000\n"},
                      {"sys/fs/cgroup/memory/memory.stat",
                       "inactive_file 1\ntotal_inactive_file 200\n"}}),
            1200);
}

}  // namespace
}  // namespace klt::test
