// Gangs, daily operation and roles, through the protocol. The coordinator is restarted between the
// steps, so that each is seen to be stored.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/core/identity/identity.h"
#include "server/coordinator/coordinator.h"
#include "tests/server/service_fixture.h"

namespace ablate::server {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class OperationTest : public ServiceTest {
 protected:
  // Workers "a" and "b" are on hosts of their own. Returns the one that has rank 0, and the other.
  std::pair<std::string, std::string> PlaceGang() {
    Submit(1, {.ranks = 2});
    Poll(PollOf("a"));
    if (Poll(PollOf("b")).assignments().empty()) return {"a", "b"};
    return {"b", "a"};
  }

  v1::RunStatus FirstRun() { return GetStatus().sweeps(0).runs(0); }
  v1::WorkerStatus FirstWorker() {
    return Call(&Sweeps::ListWorkers, v1::ListWorkersRequest()).workers().at(0);
  }
};

TEST_F(OperationTest, AGangMeetsWhereRankZeroListens) {
  const auto [leader, follower] = PlaceGang();
  Start();
  const v1::PollResponse first = Poll(PollOf(leader));
  const v1::Assignment& zero = first.assignments().at(0);
  EXPECT_EQ(zero.rendezvous_host(), PollOf(leader).address());
  auto poll = StartWaitingPoll(follower);
  EXPECT_FALSE(IsStale(ReportOf(leader, zero, {Rendezvous{4321}})));
  const v1::Assignment one = poll.get().assignments().at(0);
  EXPECT_EQ(std::tuple(one.id().rank(), one.rendezvous_host(), one.rendezvous_port()),
            std::tuple(1, zero.rendezvous_host(), 4321));

  Start();
  EXPECT_EQ(Poll(PollOf(leader)).SerializeAsString(), first.SerializeAsString());
  EXPECT_EQ(Take(follower).SerializeAsString(), one.SerializeAsString());
  const Started started{0, "tuned", "cpu", 2, 3};
  IsStale(ReportOf(leader, zero, {started, Progress{1, {{"lr", 1}}}}, 1));
  IsStale(ReportOf(follower, one, {started, Finished{Outcome::kSucceeded, 300}}));
  Start();
  EXPECT_TRUE(Poll(PollOf(follower)).assignments().empty());
  EXPECT_EQ(std::pair(FirstRun().ranks(), FirstRun().step()), std::pair(2, 1L));
  IsStale(ReportOf(leader, zero, {Success()}, 3));
  EXPECT_EQ(Sql(dir(),
                "SELECT state, ranks, micro_batch, threads, device, changes FROM runs; "
                "SELECT step FROM curves; SELECT hosts, failed_rank FROM attempts"),
            std::format("succeeded|2|3|2|cpu|NULL;1;host-{},host-{}|NULL", leader, follower));
}

TEST_F(OperationTest, AFailedRunQuotesTheFailingRankAndCanBeRetried) {
  const auto [leader, follower] = PlaceGang();
  const v1::Assignment zero = Take(leader);
  v1::ReportRequest report = ReportOf(leader, zero, {Rendezvous{4321}});
  report.set_log("all is well\n");
  IsStale(report);
  report =
      ReportOf(follower, Take(follower), {Finished{Outcome::kRefused, 0, {}, "", "bad shard"}});
  report.set_log(std::string(100'000, 'x') + "\nreading\n\xFF\x1B[2Jbroken\n");
  IsStale(report);
  IsStale(ReportOf(leader, zero, {Finished{Outcome::kPeerLost}}, 1));
  Start();
  const auto quotes = AllOf(HasSubstr("bad shard"), HasSubstr("\nThe log of rank 1 ends:\n"),
                            EndsWith("x\nreading\n? [2Jbroken"));
  EXPECT_THAT(FirstRun().reason(), quotes);
  EXPECT_THAT(Sql(dir(), "SELECT message FROM runs"), quotes);
  EXPECT_EQ(Sql(dir(), "SELECT outcome, failed_rank FROM attempts"), "refused|1");

  EXPECT_EQ(Steer(&Sweeps::Retry, "s").retried(), 1);
  EXPECT_EQ(Steer(&Sweeps::Retry, "s").retried(), 0);
  EXPECT_EQ(Sql(dir(), "SELECT state, message FROM runs"), "queued|NULL");
  Poll(PollOf("a"));
  EXPECT_TRUE(FirstRun().infeasible());
}

TEST_F(OperationTest, RunsRecordWhatChangedBetweenAttempts) {
  Submit(1);
  EXPECT_EQ(Sql(dir(), "SELECT ranks, changes FROM runs"), "NULL|NULL");
  IsStale(ReportOf("w", Take("w"), {Finished{Outcome::kOutOfMemory}}));
  IsStale(ReportOf("w", Take("w"), {Finished{Outcome::kInterrupted}}));
  Submit(1, {.micro_batch = 2, .threads = 1});
  IsStale(ReportOf("w", Take("w"), {Finished{Outcome::kInterrupted}}));
  EXPECT_EQ(Sql(dir(), "SELECT micro_batch, threads, changes FROM runs"),
            "2|1|attempt 2: micro_batch 6 -> 3; attempt 4: micro_batch 3 -> 2, threads 2 -> 1");
}

TEST_F(OperationTest, CodeGoesOnlyToAWorkerThatAllowsIt) {
  RunSpec spec = Spec(0);
  PlaceMixer(spec.model, {.variant = "python", .layers = {0}, .python = {"class Mixer: ..."}});
  spec.variant_versions[std::string(kPythonVariant)] = VariantNamed(kPythonVariant).version;
  std::vector<v1::SubmitRequest> parts = Parts(1);
  parts[0].mutable_runs(0)->set_spec(Serialize(spec));
  parts[0].mutable_runs(0)->set_variant(R"(my "own\ one)");
  Stream(&Sweeps::Submit, parts);
  EXPECT_EQ(Sql(dir(), "SELECT json_extract(layer_mixers, '$[0]') FROM runs"), R"(my "own\ one)");
  Start();
  EXPECT_TRUE(Poll(PollOf("wary")).assignments().empty());
  EXPECT_THAT(FirstRun().reason(), HasSubstr("`ablate worker --allow-code`"));
  v1::PollRequest trusting = PollOf("trusting");
  trusting.set_allows_code(true);
  EXPECT_EQ(Poll(trusting).assignments().at(0).spec(), Serialize(spec));
  EXPECT_TRUE(FirstWorker().allows_code());
}

TEST_F(OperationTest, AWorkersConditionIsShownAndIsNoNews) {
  constexpr int64_t kDay = 86'400'000;
  const auto service = Call(&Sweeps::ListWorkers, v1::ListWorkersRequest());
  EXPECT_EQ(service.version(), ProductVersion());
  EXPECT_GT(service.free_bytes(), 0);
  v1::PollRequest request = PollOf("w");
  request.set_allocation("417");
  request.set_version("9.9");
  Poll(request);
  const uint64_t revision = GetStatus().revision();

  request.set_clock_ms(service.clock_ms() + kDay);
  request.set_free_bytes(1234);
  Poll(request);
  const v1::WorkerStatus worker = FirstWorker();
  EXPECT_EQ(std::tuple(worker.allocation(), worker.version(), worker.free_bytes()),
            std::tuple("417", "9.9", 1234));
  EXPECT_THAT(worker.clock_ahead_ms(), AllOf(testing::Gt(kDay * 9 / 10), testing::Le(kDay)));
  EXPECT_EQ(GetStatus().revision(), revision);
}

TEST_F(OperationTest, ARuleForSeedsIsCheckedAndKeepsRunsInReserve) {
  std::vector<v1::SubmitRequest> parts = Parts(5);
  const auto refusal = [&] { return RefusalOf([&] { Stream(&Sweeps::Submit, parts); }); };
  v1::SeedRule& rule = *parts[0].mutable_seed_rule();
  rule.set_max(5);
  EXPECT_THAT(refusal(), HasSubstr("the metric of seed_rule"));
  rule.set_metric("val_loss");
  EXPECT_THAT(refusal(), HasSubstr("min is 0"));
  rule.set_min(2);
  *parts[1].mutable_seed_rule() = rule;
  EXPECT_THAT(refusal(), HasSubstr("first part"));
  parts[1].clear_seed_rule();
  const v1::SubmitResponse counts = Stream(&Sweeps::Submit, parts);
  EXPECT_EQ(std::pair(counts.added(), counts.in_reserve()), std::pair(2L, 3L));
  Start();
  EXPECT_EQ(GetStatus().sweeps(0).runs_in_reserve(), 3);
  EXPECT_EQ(
      Sql(dir(), "SELECT * FROM sweeps"),
      R"(s|0|2|5|0.0|val_loss|3|{"seed_rule":{"margin":0.0,"max":5,"metric":"val_loss","min":2}})");
  Submit(5);
  EXPECT_EQ(Sql(dir(), "SELECT * FROM sweeps"), "s|0|NULL|NULL|NULL|NULL|0|{}");
}

TEST_F(OperationTest, LabelsFollowFromARunUnlessItNamesThem) {
  std::vector<v1::SubmitRequest> parts = Parts(4);
  const auto run = [&](int index) -> v1::SweepRun& { return *parts[index].mutable_runs(0); };
  RunSpec other_rate = Spec(0);
  other_rate.recipe.lr *= 2;
  run(1).set_variant("mine");
  run(2).set_labels(R"({"arm": "named"})");
  run(3).set_spec(Serialize(other_rate));
  Stream(&Sweeps::Submit, parts);
  EXPECT_EQ(Sql(dir(), R"(
      SELECT arm, stage, count(*) OVER (PARTITION BY json_extract(labels, '$.point'))
      FROM runs ORDER BY position)"),
            "baseline|verdict|3;mine/uniform|verdict|3;named|verdict|3;baseline|verdict|1");

  const std::string first = Sql(dir(), "SELECT labels FROM runs WHERE position = 0");
  for (const auto& [labels, cause] : std::vector<std::pair<std::string, std::string>>{
           {first, "the labels and the seed of an earlier one"},
           {R"({"arm": ""})", "arm must be"},
           {R"({"arm": 1})", "in place of text"},
           {R"({"colour": "red"})", "does not know"},
           {R"({"stage": "later"})", "stage"},
           {R"({"layer_mixers": "[1, 2]"})", "a name for each layer"},
           {"[", "labels"}}) {
    run(3).set_labels(labels);
    EXPECT_THAT(RefusalOf([&] { Stream(&Sweeps::Submit, parts); }), HasSubstr(cause));
  }
}

TEST_F(OperationTest, ASearchNeedsItsPatternOnEachOfItsSeeds) {
  std::vector<v1::SubmitRequest> parts = Parts(7);
  const auto refusal = [&] { return RefusalOf([&] { Stream(&Sweeps::Submit, parts); }); };
  Search search{.margin = 1, .seeds = {1, 2, 3, 4, 5, 7}};
  for (int seed = 0; seed < 7; ++seed) {
    RunSpec spec = Spec(seed);
    spec.model.layer_mixers = {"mlp", "mlp"};
    spec.variant_versions = VariantVersions(spec.model);
    v1::SweepRun& run = *parts[seed].mutable_runs(0);
    run.set_variant("mlp");
    run.set_placement("search");
    run.set_spec(Serialize(spec));
    if (seed > 0) run.set_labels(R"({"stage": "search"})");
    search.cells = {{UsualLabels("mlp", "search", run.grid(), spec)}};
  }
  EXPECT_THAT(refusal(), HasSubstr("search"));
  parts[0].set_design(Serialize(Design{.search = search}));
  EXPECT_THAT(refusal(), HasSubstr("on each of its seeds"));
  search.seeds.back() = 6;
  parts[0].set_design(Serialize(Design{.search = search}));
  EXPECT_EQ(Stream(&Sweeps::Submit, parts).added(), 3);
}

TEST_F(OperationTest, ADesignMustFitItsRunsAndTuneOnSeedsOfItsOwn) {
  std::vector<v1::SubmitRequest> parts = Parts(3);
  const auto refusal = [&] { return RefusalOf([&] { Stream(&Sweeps::Submit, parts); }); };
  parts[0].set_design(R"({"against": {"arm": "nobody"}})");
  EXPECT_THAT(refusal(), HasSubstr("has no 'nobody'"));
  parts[0].set_design(Serialize(Design{.tuning = Tuning{"train.lr", {1, 2}, 0, 1}}));
  parts[0].mutable_runs(0)->set_labels(R"({"stage": "tune", "tuned": "{\"train.lr\": 1}"})");
  parts[1].mutable_runs(0)->set_labels(R"({"tuned": "{\"train.lr\": 1}"})");
  RunSpec same_seed = Spec(0);
  same_seed.recipe.lr *= 2;
  parts[2].mutable_runs(0)->set_spec(Serialize(same_seed));
  EXPECT_THAT(refusal(), HasSubstr("seed 0 is used for tuning and for verdicts"));
  parts[2].mutable_runs(0)->set_spec(Serialize(Spec(2)));
  const v1::SubmitResponse counts = Stream(&Sweeps::Submit, parts);
  EXPECT_EQ(std::pair(counts.added(), counts.in_reserve()), std::pair(2L, 1L));
}

TEST_F(OperationTest, RanksAreToldToReportLessOftenAsTheyBecomeMany) {
  Submit(900);
  const auto interval_with = [&](int slots) {
    const v1::Assignment rank = Poll(PollOf("w", slots)).assignments().at(0);
    return Call(&Workers::Report, ReportOf("w", rank, {})).interval_ms();
  };
  EXPECT_EQ(interval_with(1), 300);
  EXPECT_EQ(interval_with(500), 500);
  EXPECT_EQ(interval_with(900), 800);
}

TEST_F(OperationTest, ANewNoticeWakesThoseWhoWait) {
  const uint64_t before = GetStatus().revision();
  auto waiting = std::async(std::launch::async, [&] { return GetStatus("", before); });
  coordinator().SetProvisioning({.problems = {"refused \xFF"}});
  const v1::GetStatusResponse status = waiting.get();
  EXPECT_THAT(status.notices(), testing::ElementsAre("refused ?"));
  coordinator().SetProvisioning({.problems = {"refused \xFF"}});
  EXPECT_EQ(GetStatus().revision(), status.revision());
}

TEST_F(OperationTest, ARemovedSweepIsGoneAndItsResultsStay) {
  v1::RemoveRequest request;
  request.set_sweep("s");
  Submit(2);
  IsStale(ReportOf("w", Take("w"), {Success()}));
  const uint64_t revision = GetStatus().revision();
  auto waiting =
      std::async(std::launch::async, [&] { return RefusalOf([&] { GetStatus("s", revision); }); });
  EXPECT_EQ(Call(&Sweeps::Remove, request).dropped(), 2);
  EXPECT_THAT(waiting.get(), HasSubstr("there is no sweep 's'"));
  EXPECT_THAT(RefusalOf([&] { Call(&Sweeps::Remove, request); }), HasSubstr("no sweep 's'"));
  EXPECT_TRUE(GetStatus().sweeps().empty());
  Start();
  EXPECT_TRUE(Take("w").stop());
  EXPECT_EQ(Sql(dir(), "SELECT count(*) FROM runs"), "0");
  EXPECT_EQ(Submit(1).reused(), 1);
  EXPECT_EQ(FirstRun().state(), "succeeded");
}

TEST_F(OperationTest, APauseAndAPriorityOutliveTheCoordinator) {
  Submit(2, {}, 7);
  Take("w");
  EXPECT_EQ(Steer(&Sweeps::Pause, "s").paused(), 2);
  Start();
  EXPECT_EQ(Steer(&Sweeps::Pause, "s").paused(), 0);
  EXPECT_EQ(GetStatus().sweeps(0).priority(), 7);
  const v1::Assignment saving = Take("w");
  EXPECT_TRUE(saving.stop());
  IsStale(ReportOf("w", saving, {Finished{Outcome::kInterrupted}}));
  EXPECT_TRUE(Poll(PollOf("w")).assignments().empty());

  EXPECT_EQ(Steer(&Sweeps::Resume, RunId(Spec(1))).resumed(), 1);
  EXPECT_EQ(Sql(dir(), "SELECT state, priority FROM runs ORDER BY seed"), "paused|7;running|7");
  EXPECT_EQ(Steer(&Sweeps::Resume, "s").resumed(), 1);
  const v1::SweepStatus sweep = GetStatus().sweeps(0);
  EXPECT_EQ(
      (std::map<std::string, int64_t>(sweep.runs_by_state().begin(), sweep.runs_by_state().end())),
      (std::map<std::string, int64_t>{{"queued", 1}, {"running", 1}}));
}

TEST_F(OperationTest, ADrainOutlivesTheCoordinator) {
  Submit(1);
  Take("w");
  EXPECT_THAT(RefusalOf([&] { Steer(&Sweeps::Drain, "v"); }), HasSubstr("no worker or host 'v'"));
  EXPECT_THAT(Steer(&Sweeps::Drain, "host-w").workers(), ::testing::ElementsAre("w"));
  Start();
  const v1::Assignment saving = Take("w");
  EXPECT_TRUE(saving.stop());
  EXPECT_EQ(std::pair(FirstWorker().state(), FirstWorker().busy_slots()),
            std::pair(std::string("draining"), 1));
  IsStale(ReportOf("w", saving, {Finished{Outcome::kInterrupted}}));
  Start();
  EXPECT_TRUE(Poll(PollOf("w")).assignments().empty());
  EXPECT_EQ(FirstWorker().state(), "drained");

  v1::DrainRequest undo;
  undo.set_target("w");
  undo.set_undo(true);
  Call(&Sweeps::Drain, undo);
  Start();
  EXPECT_EQ(Take("w").id().attempt(), 2);
  EXPECT_EQ(FirstWorker().state(), "ready");
}

TEST_F(OperationTest, EveryCallAsksForItsRole) {
  const std::vector<std::pair<std::string, std::function<void()>>> calls = {
      {"user", [&] { Has(digest()); }},
      {"user", [&] { Put(digest(), {}); }},
      {"user", [&] { Submit(1); }},
      {"user", [&] { Cancel("s"); }},
      {"user", [&] { Steer(&Sweeps::Pause, "s"); }},
      {"user", [&] { Steer(&Sweeps::Resume, "s"); }},
      {"user", [&] { Steer(&Sweeps::Retry, "s"); }},
      {"user", [&] { Steer(&Sweeps::Drain, "w"); }},
      {"user", [&] { Call(&Sweeps::Remove, v1::RemoveRequest()); }},
      {"reader", [&] { GetStatus(); }},
      {"reader", [&] { Query("SELECT ?1", {}); }},
      {"reader", [&] { Call(&Sweeps::ListWorkers, v1::ListWorkersRequest()); }},
      {"worker", [&] { Poll(PollOf("w")); }},
      {"worker", [&] { IsStale({}); }},
      {"worker", [&] { Call(&Workers::Leave, v1::LeaveRequest()); }}};
  for (const std::string held : {"reader", "user", "worker"}) {
    info() = ReadConnectFile(dir() / std::format("connect-{}.json", held));
    for (const auto& [needed, call] : calls) {
      const std::string refusal = RefusalOf(call);
      const bool allowed = held == needed || (held == "user" && needed == "reader");
      EXPECT_EQ(refusal.find(" role") == std::string::npos, allowed) << held << ": " << refusal;
    }
  }
  const std::string token = info().token;
  for (const std::string& wrong : {std::string(), token.substr(1), token.substr(1) + "x"}) {
    info().token = wrong;
    for (const auto& [needed, call] : calls) {
      EXPECT_THAT(RefusalOf(call), HasSubstr("refused the token"));
    }
  }
}

TEST_F(OperationTest, OnlyVerifiedEvaluationsAreTakenAndTheirAttemptCannotTrain) {
  const std::string evaluation = DigestOf("rows");
  const auto submit = [&](const std::string& named, int suite) {
    std::vector<v1::SubmitRequest> parts = Parts(1);
    parts[0].add_suites()->add_digests(named);
    parts[0].mutable_runs(0)->set_suite(suite);
    return RefusalOf([&] { Stream(&Sweeps::Submit, parts); });
  };
  for (const Files& files :
       {Files{{"evaluation", "other"}}, Files{{"evaluation", "rows"}, {"train.tokens", "more"}}}) {
    EXPECT_THAT(RefusalOf([&] { Put(evaluation, files); }), HasSubstr("does not match"));
  }
  EXPECT_THAT(submit(evaluation, 1), HasSubstr("has not been sent"));
  Put(evaluation, {{"evaluation", "rows"}});
  EXPECT_THAT(submit(digest(), 1), HasSubstr("has not been sent"));
  EXPECT_THAT(submit("../" + evaluation, 1), HasSubstr("hexadecimal"));
  EXPECT_THAT(submit(evaluation, 2), HasSubstr("its suite is 2"));
  EXPECT_EQ(Sql(dir(), "SELECT count(*) FROM runs"), "0");

  EXPECT_EQ(submit(evaluation, 1), "(accepted)");
  IsStale(ReportOf("w", Take("w"), {Progress{300, {{"lr", 1}}}, Success()}));
  const v1::Assignment assignment = Take("w");
  EXPECT_EQ(assignment.model(), "model-1");
  for (const Event& event : std::vector<Event>{Started{0, "tuned", "cpu"}, Progress{300}}) {
    EXPECT_THAT(RefusalOf([&] { IsStale(ReportOf("w", assignment, {event})); }),
                HasSubstr("but it trains"));
  }
  const auto report = ReportOf("w", assignment, {Evaluated{evaluation, {{{"a.acc", 0.5}}}}});
  EXPECT_FALSE(IsStale(report));
  EXPECT_TRUE(IsStale(report));
  EXPECT_EQ(Sql(dir(), "SELECT count(*) FROM curves; SELECT state, metric FROM results"),
            "1;succeeded|val_loss;succeeded|a.acc");
}

}  // namespace
}  // namespace ablate::server
