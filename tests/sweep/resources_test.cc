#include "client/sweep/estimate.h"
#include "common/base/yaml/values.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using Resources = SweepFixture;

TEST_F(Resources, SizesTakeUnits) {
  const auto bytes = [](const char* text) {
    return ReadBytes({.kind = Node::Kind::kScalar, .text = text}, "size");
  };
  EXPECT_EQ(bytes("24GB"), 24'000'000'000);
  EXPECT_EQ(bytes("1.5 g"), 1'500'000'000);
  EXPECT_EQ(bytes("16GiB"), int64_t{16} << 30);
  EXPECT_EQ(bytes("512Mi"), 512 << 20);
  EXPECT_EQ(bytes("2e9"), 2'000'000'000);
}

TEST_F(Resources, SavingMemoryChangesNoId) {
  const Strings wide = {"model.ffn=65536", "model.context=128", "train.batch=32"};
  const SweepRun plain = Runs(kSweep, wide).back();
  const SweepRun again = Runs(kSweep + "train.recompute: yes", wide).back();
  EXPECT_TRUE(again.execution.recompute);
  EXPECT_EQ(again.id, plain.id);

  const SweepRun fitted = Runs(kSweep + "resources.memory: 4GB", wide).back();
  EXPECT_GT(sweep::Estimate(plain.spec, plain.execution).memory_bytes, 4e9);
  EXPECT_LT(sweep::Estimate(fitted.spec, fitted.execution).memory_bytes, 4e9);
  EXPECT_EQ(fitted.id, plain.id);

  EXPECT_EQ(Runs(kSweep + "resources.memory: 10MB", wide).back().execution.micro_batch, 1);
  EXPECT_THAT(notes, testing::HasSubstr("resources.memory is 0.01 GB"));
}

}  // namespace
}  // namespace ablate::test
