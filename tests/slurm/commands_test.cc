#include "server/slurm/commands.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tests/support/temporary_directory.h"

namespace ablate::slurm {
namespace {

// Commands that all fail with this complaint.
Commands FailingCommands(const test::TemporaryDirectory& dir, const std::string& complaint) {
  for (const char* name : {"sbatch", "squeue", "scancel"}) {
    const std::string script = "#!/bin/sh\necho 'sbatch: error: " + complaint + "' >&2\nexit 1\n";
    std::filesystem::permissions(dir.Write(name, script), std::filesystem::perms::owner_all);
  }
  const std::string path = std::getenv("PATH");
  setenv("PATH", dir.path().c_str(), /*replace=*/1);
  Commands commands;
  setenv("PATH", path.c_str(), /*replace=*/1);
  return commands;
}

TEST(Commands, AnErrorThatPassesIsNoRefusal) {
  const test::TemporaryDirectory dir;
  for (const char* complaint :
       {"Unexpected message received", "Unexpected missing socket error",
        "Rate limit exceeded, please retry momentarily", "Socket timed out on send/recv"}) {
    const Commands commands = FailingCommands(dir, complaint);
    EXPECT_EQ(commands.Submit(1, {}, {}).kind, Submitted::Kind::kUnanswered) << complaint;
    EXPECT_EQ(commands.Objection({}, {}), "");
  }
  const Commands commands = FailingCommands(dir, "Invalid partition name specified");
  EXPECT_EQ(commands.Submit(1, {}, {}).kind, Submitted::Kind::kRefused);
  EXPECT_NE(commands.Objection({}, {}), "");
}

}  // namespace
}  // namespace ablate::slurm
