#include "common/base/cores.h"

#include <gtest/gtest.h>

#include "tests/support/temporary_directory.h"

namespace ablate {
namespace {

TEST(CgroupQuota, IsTheTightestOnTheWayUpInVersion2) {
  const test::TemporaryDirectory root;
  root.Write("proc/self/cgroup", "0::/slurm/job:7/step\n");
  root.Write("sys/fs/cgroup/slurm/job:7/step/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupQuota(root.path()), std::nullopt);
  root.Write("sys/fs/cgroup/slurm/job:7/cpu.max", "800000 100000\n");
  root.Write("sys/fs/cgroup/slurm/cpu.max", "250000 100000\n");
  EXPECT_EQ(CgroupQuota(root.path()), 2.5);
}

TEST(CgroupQuota, IsAtTheTopOfTheMountInAVersion1Container) {
  const test::TemporaryDirectory root;
  root.Write("proc/self/cgroup", "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f\n0::/\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupQuota(root.path()), std::nullopt);
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CgroupQuota(root.path()), 0.5);
  EXPECT_EQ(UsableCores(root.path()), 1);
}

}  // namespace
}  // namespace ablate
