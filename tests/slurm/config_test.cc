#include "server/slurm/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "common/base/error.h"
#include "server/slurm/commands.h"
#include "server/slurm/duration.h"
#include "server/slurm/job_folder.h"
#include "server/slurm/job_script.h"
#include "tests/support/temporary_directory.h"

namespace ablate::slurm {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const std::string kRequired = "gpus_per_node: 2\nwall_time: 4h\nmax_nodes: 3\n";

Config ConfigOf(const std::string& text) {
  return ReadConfig(test::TemporaryDirectory().Write("slurm.yaml", text));
}

std::string RefusalOf(const std::string& text) {
  try {
    ConfigOf(text);
  } catch (const BadInput& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Duration, ReadsLettersAndSlurmsForms) {
  EXPECT_EQ(ParseDuration("1h 30m"), 90min);
  EXPECT_EQ(ParseDuration("04:00:09"), 4h + 9s);
  EXPECT_EQ(ParseDuration("2-12"), 60h);
  EXPECT_EQ(ParseDuration("1-00:30"), 24h + 30min);
  for (const char* bad : {"", "30", "4:00", "1.5h", "-1h", "1m1h", "h", "1:2:3:4", "1-", "5ms"}) {
    EXPECT_FALSE(ParseDuration(bad)) << bad;
  }
  std::mt19937 random(1);
  for (int i = 0; i < 1000; ++i) {
    const std::chrono::seconds time(random() >> (i % 32));
    EXPECT_EQ(ParseDuration(DurationText(time)), time);
  }
}

TEST(Config, BecomesTheOptionsOfSbatch) {
  const Config config = ConfigOf("\xEF\xBB\xBF" + kRequired +
                                 "partition: gpu\r\naccount: 0042\r\ngpu_type: h100\r\n"
                                 "memory_per_node: 64 GB\r\n"
                                 "sbatch_options: [--qos=high, '--gres=scratch:9']\r\n");
  EXPECT_THAT(
      SbatchOptions(config, "/a%b"),
      testing::ElementsAre("--no-requeue", "--qos=high", "--partition=gpu", "--account=0042",
                           "--gres=gpu:h100:2,scratch:9", "--mem=64G", "--ntasks-per-node=1",
                           "--cpus-per-task=8", "--time=240", "--chdir=/a%b",
                           "--output=/a%%b/logs/%j.log", "--open-mode=append"));
  EXPECT_THAT(JobScript(config, "/a"), testing::Not(HasSubstr("--allow-code")));
  EXPECT_THAT(JobScript(ConfigOf(kRequired + "allow_code: yes"), "/a"), HasSubstr("--allow-code"));
}

TEST(Config, AShortWallTimeKeepsMostOfItselfForTraining) {
  const Config config = ConfigOf("cores_per_node: 1\nwall_time: 61s\nmax_nodes: 1\n");
  EXPECT_EQ(config.wall_time, 2min);
  EXPECT_EQ(config.save_time, 30s);
}

TEST(Config, NamesTheLineAndTheRemedy) {
  for (const auto& [line, words] : std::vector<std::pair<std::string, std::string>>{
           {"partiton: a", "did you mean 'partition'"},
           {"mem: 4G", "did you mean 'memory_per_node'"},
           {"max_nodes: 4", "max_nodes"},
           {"idle_time: 30", "such as 90s"},
           {"save_time: 3h", "from 0s to 2h"},
           {"memory_per_node: 64", "such as 64G"},
           {"slots_per_node: 1", "a slot is a GPU"},
           {"sbatch_options: --qos high", "one long option"},
           {"sbatch_options: [-J]", "one long option"},
           {"sbatch_options: [--job=x]", "cannot have --job"},
           {"sbatch_options: [--time=9]", "use the key wall_time"},
           {"setup: [{a: b}]", "lines of shell"}}) {
    EXPECT_THAT(RefusalOf(kRequired + line),
                testing::AllOf(HasSubstr("slurm.yaml:4: "), HasSubstr(words)));
  }
  EXPECT_THAT(RefusalOf("gpus_per_node: 1\nmax_nodes: 1"), HasSubstr("wall_time is missing"));
  EXPECT_THAT(RefusalOf("wall_time: 1h\nmax_nodes: 1"), HasSubstr("cores_per_node is missing"));
  EXPECT_THAT(RefusalOf(""), HasSubstr("slurm.yaml"));
}

TEST(ParseJobs, TakesOnlyTheFamilys) {
  const std::vector<Job> jobs = ParseJobs(
      "CLUSTER: a\nmine|x|y\nablate-10-b|3|RUNNING|1|None\n"
      "ablate-1-a|4|PENDING|2|ReqNodeNotAvail, Reserved\nablate-1-b|5|TIMEOUT|1|TimeLimit\n",
      "ablate-1", "ablate-1-b");
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[0].id, 4U);
  EXPECT_EQ(jobs[0].nodes, 2);
  EXPECT_EQ(jobs[0].reason, "ReqNodeNotAvail, Reserved");
  EXPECT_TRUE(jobs[0].outdated);
  EXPECT_EQ(jobs[1].phase, JobPhase::kEnded);
  EXPECT_FALSE(jobs[1].outdated);
  EXPECT_THROW(ParseJobs("ablate-1-b|4", "ablate-1", "ablate-1-b"), Error);
}

TEST(Config, AndTheJobFolderRefuseANewerFormat) {
  EXPECT_EQ(RefusalOf(kRequired + "format: 1"), "accepted");
  EXPECT_THAT(RefusalOf(kRequired + "novel: 1\nformat: 2"), HasSubstr("needs a newer ablate"));
  const test::TemporaryDirectory root;
  root.Write("slurm/identity.json", R"({"format": 2})");
  EXPECT_THAT([&] { const JobFolder folder(ConfigOf(kRequired), root.path()); },
              testing::ThrowsMessage<BadInput>(HasSubstr("from a newer ablate")));
}

TEST(JobFolder, KeepsItsNameOverRestartsButNotInACopy) {
  const test::TemporaryDirectory root;
  const std::filesystem::path dir = root.Write("a/connect-worker.json", "{}").parent_path();
  const JobFolder first(ConfigOf(kRequired), dir);
  EXPECT_EQ(JobFolder(ConfigOf(kRequired + "idle_time: 1h"), dir).job_name(), first.job_name());
  const JobFolder changed(ConfigOf(kRequired + "partition: b"), dir);
  EXPECT_EQ(changed.family(), first.family());
  EXPECT_NE(changed.job_name(), first.job_name());
  std::filesystem::copy(dir, root.path() / "b", std::filesystem::copy_options::recursive);
  EXPECT_NE(JobFolder(ConfigOf(kRequired), root.path() / "b").family(), first.family());
}

}  // namespace
}  // namespace ablate::slurm
