#include "worker/agent/task.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include <thread>

#include "ablate/run_spec.h"
#include "tests/support/temporary_directory.h"

namespace ablate {
namespace {

// How a worker ends a run with Python source. The run's id is bad, which stops any that goes on.
Finished EndOfRunWithCode(bool allows_code) {
  RunSpec spec;
  spec.model = {.hidden = 4, .ffn = 4, .heads = 1, .kv_heads = 1, .context = 4, .vocabulary = 4};
  spec.model.layer_mixers = {std::string(kPythonVariant)};
  PlaceMixer(spec.model, {.variant = "python", .layers = {0}, .python = {"pass"}});
  spec.recipe.steps = spec.recipe.batch = 1;
  spec.recipe.lr = 1;

  const test::TemporaryDirectory dir;
  const WorkerFolder folder(dir.path());
  WriteConnectFile(dir.path() / "connect.json", {.address = "localhost:0", .token = "unused"});
  Link never_used(dir.path() / "connect.json");
  CoordinatorLink link(never_used, folder.identity(), {});
  Storage storage(never_used, folder);
  const Descriptor wake(eventfd(0, EFD_CLOEXEC));
  const Workplace place{
      .allows_code = allows_code, .folder = folder, .link = link, .storage = storage, .wake = wake};
  Task task({.id = {"no-id", 1, 0}, .spec = Serialize(spec)}, place);
  for (task.Start(); task.rank().phase() != RankPhase::kEnded; task.Advance()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return *task.rank().finished();
}

TEST(Task, RefusesCodeThatTheCoordinatorShouldNotHaveSent) {
  const Finished refused = EndOfRunWithCode(/*allows_code=*/false);
  EXPECT_EQ(refused.outcome, Outcome::kRefused);
  EXPECT_THAT(refused.message, testing::HasSubstr("without --allow-code"));
  EXPECT_THAT(EndOfRunWithCode(/*allows_code=*/true).message, testing::HasSubstr("run's id"));
}

}  // namespace
}  // namespace ablate
