#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <cstring>
#include <random>

#include "common/base/checksum.h"
#include "common/base/error.h"
#include "tests/support/temporary_directory.h"
#include "worker/engine/storage/checkpoints.h"
#include "worker/engine/storage/safetensors.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

TEST(Checksum, IsCrc64XzInAnyPieces) {
  EXPECT_EQ(Checksum("123456789"), 0x995dc9bbdf1939fa);
  EXPECT_EQ(Checksum("456789", Checksum("123")), 0x995dc9bbdf1939fa);
}

TEST(Safetensors, ComeBackAsTheyWereAndSurviveMutation) {
  const Safetensors content{{{"odd", at::arange(3, at::kBFloat16)},
                             {"ids", at::arange(5, at::kLong)},
                             {"transposed", at::arange(6, at::kFloat).view({2, 3}).t()}},
                            {{"key", "value"}}};
  std::string bytes;
  WriteSafetensors(content, [&](std::string_view piece) { bytes += piece; });
  const Safetensors parsed = ParseSafetensors(bytes, "file");
  EXPECT_EQ(parsed.metadata, content.metadata);
  for (const auto& [name, tensor] : content.tensors)
    EXPECT_TRUE(parsed.tensors.at(name).equal(tensor)) << name;

  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(ParseSafetensors(bytes.substr(0, size), "file"), BadInput) << size;
  }
  std::mt19937 random(1);
  constexpr std::string_view kSigns = "0123456789-[]{},:\"e.";
  for (int trial = 0; trial < 3000; ++trial) {
    std::string mutant = bytes;
    mutant[random() % mutant.size()] = kSigns[random() % kSigns.size()];
    try {
      for (const auto& [name, tensor] : ParseSafetensors(mutant, "file").tensors) {
        EXPECT_LE(tensor.nbytes(), 40) << mutant;
      }
    } catch (const BadInput& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("file:"));
    }
  }
}

class CheckpointsTest : public testing::Test {
 protected:
  Checkpoints Open(int attempt, const std::string& run = "run") const {
    return {dir_.path(), run, attempt};
  }

  static NamedTensors StateOf(int64_t step) { return {{"x", at::full({4}, step, at::kFloat)}}; }

  // The step, once it is seen to be the state's.
  static int64_t Restore(Checkpoints&& checkpoints) {
    const NamedTensors state = StateOf(0);
    const int64_t step = checkpoints.Restore(state).value_or(0);
    EXPECT_TRUE(state.at("x").equal(StateOf(step).at("x")));
    return step;
  }

  std::vector<std::string> Files() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(dir_.path()))
      names.push_back(entry.path().filename());
    return names;
  }

  // Steps 9 and 10 of attempt 1.
  void SetUp() override {
    Checkpoints checkpoints = Open(1);
    for (const int64_t step : {8, 9, 10}) checkpoints.Save(step, StateOf(step));
  }

  static constexpr const char* kNewest = "attempt-1-step-10.ckpt";
  test::TemporaryDirectory dir_;
};

TEST_F(CheckpointsTest, KeepsTwoAndRestoresTheNewestOfItsOwnRun) {
  EXPECT_THAT(Files(), UnorderedElementsAre("attempt-1-step-9.ckpt", kNewest));
  EXPECT_EQ(Restore(Open(2)), 10);
  EXPECT_EQ(Restore(Open(2, "another")), 0);
}

TEST_F(CheckpointsTest, PassesOverAnyFlippedByteOrTruncation) {
  const std::string good = ReadFile(dir_.path() / kNewest);
  for (size_t i = 0; i < good.size(); ++i) {
    std::string flipped = good;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << i % 8));
    for (const std::string& damaged : {flipped, good.substr(0, i)}) {
      dir_.Write(kNewest, damaged);
      EXPECT_EQ(Restore(Open(2)), 9) << i;
    }
  }
}

TEST_F(CheckpointsTest, PrunesHalfWrittenAndDamagedFilesButNotTheLastGoodOne) {
  dir_.Write("attempt-1-step-11.ckpt.0.partial", "half");
  dir_.Write(kNewest, "damaged");
  Checkpoints checkpoints = Open(2);
  EXPECT_EQ(checkpoints.Restore(StateOf(0)), 9);
  checkpoints.Save(10, StateOf(10));
  EXPECT_THAT(Files(), UnorderedElementsAre("attempt-1-step-9.ckpt", "attempt-2-step-10.ckpt"));
  Open(1).RemoveAll();
  EXPECT_THAT(Files(), UnorderedElementsAre("attempt-2-step-10.ckpt"));
}

TEST_F(CheckpointsTest, RefusesANewerFormat) {
  std::string bytes = ReadFile(dir_.path() / kNewest);
  bytes[8] = 2;
  const uint64_t checksum = Checksum(bytes.substr(24), Checksum(bytes.substr(0, 16)));
  std::memcpy(&bytes[16], &checksum, sizeof checksum);
  dir_.Write(kNewest, bytes);
  EXPECT_THAT([&] { Restore(Open(2)); }, ThrowsMessage<BadInput>(HasSubstr("newer")));
}

TEST_F(CheckpointsTest, AFailedWriteNamesThePathAndLosesNothing) {
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit small{100, original.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THAT([&] { Open(2).Save(11, StateOf(11)); },
              ThrowsMessage<Error>(HasSubstr("attempt-2-step-11.ckpt")));
  setrlimit(RLIMIT_FSIZE, &original);
  EXPECT_THAT(Files(), UnorderedElementsAre("attempt-1-step-9.ckpt", kNewest));
  EXPECT_EQ(Restore(Open(3)), 10);
}

}  // namespace
}  // namespace ablate
