#include "worker/agent/hardware.h"

#include <gtest/gtest.h>

#include "common/base/files.h"
#include "tests/support/temporary_directory.h"
#include "worker/agent/allocation.h"
#include "worker/agent/route.h"

namespace ablate {
namespace {

using Names = std::vector<std::string>;

TEST(NameGpus, GivesDistinctPermittedDevices) {
  EXPECT_EQ(NameGpus(nullptr, 3), (Names{"0", "1", "2"}));
  EXPECT_EQ(NameGpus("2,3", 2), (Names{"2", "3"}));
  EXPECT_EQ(NameGpus(" 3 , 1", 2), (Names{"3", "1"}));
  EXPECT_EQ(NameGpus("1,1,2", 3), (Names{"1", "2"}));
  EXPECT_EQ(NameGpus("GPU-8932f937,MIG-GPU-2e5/1/0", 2),
            (Names{"GPU-8932f937", "MIG-GPU-2e5/1/0"}));
}

TEST(NameGpus, EndsWhereCudaDoes) {
  for (const char* none : {"", "NoDevFiles", "-1", ",0"}) EXPECT_EQ(NameGpus(none, 4), Names{});
  EXPECT_EQ(NameGpus("0,2,-1,1", 4), (Names{"0", "2"}));
  EXPECT_EQ(NameGpus("1,9", 1), Names{"1"});
  EXPECT_EQ(NameGpus("2,3", 0), Names{});
}

TEST(TimeToWork, LeavesAtLeastHalfOfAShortJobForTraining) {
  using std::chrono::minutes;
  EXPECT_EQ(TimeToWork(minutes(60), minutes(2)), minutes(58));
  EXPECT_EQ(TimeToWork(minutes(2), minutes(2)), minutes(1));
}

TEST(DivideIntoSlots, SharesTheCores) {
  EXPECT_EQ(DivideIntoSlots({.cores = 8}, 0).count, 8);
  EXPECT_EQ(DivideIntoSlots({.cores = 8}, 3).threads, 2);
  EXPECT_EQ(DivideIntoSlots({.cores = 2}, 5).threads, 1);
}

TEST(DivideIntoSlots, GivesEachSlotAGpuOfItsOwn) {
  const Hardware hardware{.cores = 16, .gpus = {"2", "3"}};
  EXPECT_EQ(DivideIntoSlots(hardware, 0).gpus, hardware.gpus);
  EXPECT_EQ(DivideIntoSlots(hardware, 0).threads, 8);
  EXPECT_EQ(DivideIntoSlots(hardware, 1).gpus, Names{"2"});
}

TEST(DivideIntoSlots, MoreSlotsThanGpusShareThemAndTheCores) {
  const Slots slots = DivideIntoSlots({.cores = 16, .gpus = {"2", "3"}}, 5);
  EXPECT_EQ(slots.count, 5);
  EXPECT_EQ(slots.threads, 3);
  EXPECT_EQ(slots.gpus, (Names{"2", "3"}));
}

TEST(DeviceModel, NamesEachTypeOnce) {
  const test::TemporaryDirectory root;
  EXPECT_EQ(DeviceModel(root.path(), true), "unknown");
  for (const char* bus : {"0000:17:00.0", "0000:2a:00.0"}) {
    const auto gpu = root.path() / "proc/driver/nvidia/gpus" / bus;
    std::filesystem::create_directories(gpu);
    WriteFileAtomically(gpu / "information", "Model: \t\t NVIDIA H100\nIRQ:   \t\t 18\n");
  }
  const std::string core = "model\t\t: 1\nmodel name\t: Some CPU\npower management:\n\n";
  WriteFileAtomically(root.path() / "proc/cpuinfo", core + core);
  EXPECT_EQ(DeviceModel(root.path(), true), "NVIDIA H100");
  EXPECT_EQ(DeviceModel(root.path(), false), "Some CPU");
}

TEST(Route, LeadsFromAnAddressToTheOwnEnd) {
  EXPECT_EQ(HostOfAddress("node7:7070"), "node7");
  EXPECT_EQ(HostOfAddress("[::1]:7070"), "::1");
  EXPECT_EQ(OwnAddressToward(HostOfAddress("127.0.0.1:7070")), "127.0.0.1");
}

}  // namespace
}  // namespace ablate
