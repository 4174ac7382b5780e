#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <thread>

#include "common/base/files.h"
#include "common/core/identity/identity.h"
#include "common/rpc/folders.h"
#include "server/security/endpoint.h"
#include "tests/server/service_fixture.h"

namespace ablate::server {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr size_t kGrpcLimit = 4 << 20;

TEST_F(ServiceTest, ARunGoesFromSubmissionToResult) {
  EXPECT_EQ(Submit(2).added(), 2);
  const v1::Assignment assignment = Take("w");
  EXPECT_EQ(assignment.id().run(), RunId(Spec(0)));
  EXPECT_EQ(ParseRunSpec(assignment.spec()), Spec(0));
  EXPECT_EQ(ParseExecution(assignment.execution()), (Execution{.threads = 2, .device = "cpu"}));
  EXPECT_EQ(assignment.run_dir(), dir() / "runs" / RunId(Spec(0)));
  EXPECT_EQ(ReadFile(fs::path(assignment.dataset_dir()) / kTrainShard), "data");

  const uint64_t revision = GetStatus().revision();
  const Progress step{7, {{"train_loss", std::nan("")}, {"tokens_per_second", 9}}};
  EXPECT_FALSE(IsStale(ReportOf("w", assignment, {Started{0, "tuned", "cpu", 2, 6}, step})));
  const v1::GetStatusResponse status = GetStatus("s");
  EXPECT_EQ(status.revision(), revision);
  const v1::SweepStatus& sweep = status.sweeps(0);
  EXPECT_EQ(std::pair(sweep.steps_done(), sweep.steps_total()), std::pair(7L, 600L));
  EXPECT_EQ(sweep.runs(0).worker(), "w");
  EXPECT_TRUE(std::isnan(sweep.runs(0).train_loss()));
  EXPECT_THAT(sweep.runs(1).reason(), HasSubstr("busy"));

  EXPECT_FALSE(IsStale(ReportOf("w", assignment, {Success()}, 2)));
  EXPECT_EQ(GetStatus("s", revision).sweeps(0).runs_by_state().at("succeeded"), 1);
  EXPECT_EQ(Sql(dir(), "SELECT seed, value FROM results"), "0|2.5");
  EXPECT_EQ(Take("w").id().run(), RunId(Spec(1)));
}

TEST_F(ServiceTest, LostRepliesAndRetriesGiveEachRunOneResult) {
  constexpr int kRuns = 24;
  const auto work = [&](const std::string& worker) {
    Submit(kRuns);
    for (v1::PollResponse reply; (reply = Poll(PollOf(worker, 2))).assignments_size() > 0;) {
      EXPECT_EQ(Poll(PollOf(worker, 2)).revision(), reply.revision());
      const v1::Assignment& assignment = reply.assignments(0);
      const Progress step{1, {{"train_loss", 1}}};
      EXPECT_FALSE(IsStale(ReportOf(worker, assignment, {step})));
      EXPECT_EQ(Submit(kRuns).reused(), kRuns);
      EXPECT_FALSE(IsStale(ReportOf(worker, assignment, {step, Success()})));
      EXPECT_TRUE(IsStale(ReportOf(worker, assignment, {step, Success()})));
    }
  };
  {
    std::vector<std::jthread> workers;
    for (const char* name : {"a", "b", "c", "d"}) workers.emplace_back(work, name);
  }
  EXPECT_EQ(Sql(dir(),
                "SELECT count(*), count(DISTINCT run) FROM results; SELECT count(*) FROM attempts; "
                "SELECT count(*) FROM curves"),
            "24|24;24;24");
}

TEST_F(ServiceTest, ARestartKeepsTheConnectFileAndAdoptsAttempts) {
  EXPECT_EQ(fs::status(dir() / "connect.json").permissions(), fs::perms(0600));
  EXPECT_THAT(info().address, StartsWith("127.0.0.1:"));
  Submit(1);
  const v1::PollResponse before = Poll(PollOf("w"));
  const std::string connect_file = ReadFile(dir() / "connect.json");
  Start();
  EXPECT_EQ(ReadFile(dir() / "connect.json"), connect_file);
  EXPECT_EQ(Poll(PollOf("other")).assignments_size(), 0);
  EXPECT_EQ(Poll(PollOf("w")).revision(), before.revision());
  Start();
  EXPECT_FALSE(IsStale(ReportOf("w", before.assignments(0), {Success()})));
  EXPECT_EQ(Sql(dir(), "SELECT state, attempts FROM runs"), "succeeded|1");
}

TEST_F(ServiceTest, AWorkerThatWasGivenUpCanPublishNothing) {
  Submit(1);
  const v1::Assignment frozen = Take("w");
  Start(Time(100));
  for (auto status = GetStatus(); status.sweeps(0).runs(0).state() != "queued";) {
    status = GetStatus("s", status.revision());
  }
  Start();
  EXPECT_EQ(Take("w").id().attempt(), 2);
  v1::ReportRequest report = ReportOf("w", frozen, {Progress{1, {{"lr", 1}}}, Success()});
  report.set_log("late");
  EXPECT_TRUE(IsStale(report));
  EXPECT_TRUE(IsStale(ReportOf("another", Take("w"), {Success()})));
  EXPECT_EQ(Sql(dir(), "SELECT * FROM curves; SELECT * FROM results; SELECT * FROM logs"), "");
  EXPECT_EQ(Sql(dir(), "SELECT outcome FROM attempts ORDER BY attempt"), "lost;NULL");
}

TEST_F(ServiceTest, AFailedCommitLeavesNothingBehindInMemory) {
  Submit(1);
  const v1::Assignment assignment = Take("w");
  const v1::ReportRequest report = ReportOf("w", assignment, {Progress{1, {{"lr", 1}}}, Success()});
  Sql(dir(), R"(
      CREATE TRIGGER a BEFORE INSERT ON _result BEGIN SELECT raise(ABORT, 'no room'); END;
      CREATE TRIGGER b BEFORE INSERT ON _member BEGIN SELECT raise(ABORT, 'no room'); END)");
  const auto fails = ::testing::ThrowsMessage<Error>(HasSubstr("results.db: no room"));
  EXPECT_THAT([&] { IsStale(report); }, fails);
  EXPECT_THAT([&] { Submit(3); }, fails);
  const v1::SweepStatus sweep = GetStatus().sweeps(0);
  EXPECT_EQ(std::pair(sweep.steps_done(), sweep.steps_total()), std::pair(0L, 300L));
  EXPECT_EQ(sweep.runs(0).state(), "running");
  Take("w");
  EXPECT_THAT(GetStatus().sweeps(0).runs(0).reason(), HasSubstr("cannot write"));

  Sql(dir(), "DROP TRIGGER a");
  EXPECT_FALSE(IsStale(ReportOf("w", assignment, {Progress{1, {{"lr", 1}}}})));
  EXPECT_EQ(GetStatus().sweeps(0).runs(0).reason(), "");
  EXPECT_FALSE(IsStale(report));
  EXPECT_EQ(Sql(dir(), "SELECT state, attempts FROM runs; SELECT step FROM curves"),
            "succeeded|1;1");
}

TEST_F(ServiceTest, OutOfMemoryHalvesWhatTheEngineWouldChoose) {
  Submit(1);
  IsStale(ReportOf("w", Take("w"), {Finished{.outcome = Outcome::kOutOfMemory}}));
  EXPECT_EQ(ParseExecution(Take("w").execution()).micro_batch, 3);
}

TEST_F(ServiceTest, LongPollsWakeOnNewsAndAtShutdown) {
  auto poll = StartWaitingPoll("w");
  Submit(1);
  EXPECT_FALSE(poll.get().assignments().at(0).stop());

  poll = StartWaitingPoll("w");
  EXPECT_EQ(Cancel(RunId(Spec(0)).substr(0, 6)), 1);
  EXPECT_TRUE(poll.get().assignments().at(0).stop());

  poll = StartWaitingPoll("w");
  Stop();
  EXPECT_THAT([&] { poll.get(); },
              ::testing::ThrowsMessage<Unreachable>(Not(HasSubstr("Deadline"))));
}

TEST_F(ServiceTest, UnknownAndAmbiguousNamesAreRefused) {
  Submit(17);  // So two ids start with the same digit.
  const std::string digit =
      Sql(dir(), "SELECT substr(run, 1, 1) FROM runs GROUP BY 1 HAVING count(*) > 1 LIMIT 1");
  EXPECT_THAT(RefusalOf([&] { Cancel(digit); }), HasSubstr("several runs"));
  EXPECT_THAT(RefusalOf([&] { Cancel(""); }), HasSubstr("must be 1 to"));
  EXPECT_THAT(RefusalOf([&] { Cancel("other"); }), HasSubstr("no sweep or run 'other'"));
  EXPECT_THAT(RefusalOf([&] { GetStatus(std::string(99'000, 'x')); }), HasSubstr("no sweep"));
  EXPECT_EQ(Cancel("s"), 17);
  EXPECT_EQ(Cancel("s"), 0);
}

TEST_F(ServiceTest, ABadSubmissionChangesNothing) {
  Submit(1);
  const auto refusal = [&](const std::function<void(v1::SubmitRequest&, RunSpec&)>& spoil) {
    std::vector<v1::SubmitRequest> parts = Parts(2);
    RunSpec spec = Spec(1);
    spoil(parts[1], spec);
    if (spec != Spec(1)) parts[1].mutable_runs(0)->set_spec(Serialize(spec));
    return RefusalOf([&] { Stream(&Sweeps::Submit, parts); });
  };
  const auto expect = [&](const char* cause, const auto& spoil) {
    EXPECT_THAT(refusal(spoil), HasSubstr(cause));
  };
  expect("but 1 arrived", [](auto& part, auto&) { part.clear_runs(); });
  expect("must agree", [](auto& part, auto&) { part.set_sweep("t"); });
  expect("control characters", [](auto& part, auto&) { part.set_sweep("\x1B[2J"); });
  expect("JSON object", [](auto& part, auto&) { part.mutable_runs(0)->set_grid("[1]"); });
  expect("malformed", [](auto& part, auto&) { part.mutable_runs(0)->set_spec("{}"); });
  expect("must agree", [](auto& part, auto&) { part.set_priority(1); });
  expect("same as an earlier", [](auto&, auto& spec) { spec.seed = 0; });
  expect("below 2^63", [](auto&, auto& spec) { spec.seed = uint64_t{1} << 63; });
  expect("not been sent", [](auto&, auto& spec) { spec.dataset = std::string(64, '0'); });
  expect("hexadecimal", [](auto&, auto& spec) { spec.dataset = "../datasets/" + spec.dataset; });
  expect("unknown variant", [](auto&, auto& spec) { spec.model.layer_mixers[0] = "nothing"; });
  expect("other versions", [](auto&, auto& spec) { ++spec.variant_versions["standard"]; });
  expect("other versions", [](auto&, auto& spec) { ++spec.numerics_version; });
  EXPECT_THAT(RefusalOf([&] { Submit(0); }), HasSubstr("no runs"));
  EXPECT_EQ(Sql(dir(), "SELECT count(*) FROM runs; SELECT count(*) FROM _spec"), "1;1");
}

TEST_F(ServiceTest, ABadPollOrReportChangesNothing) {
  Submit(1);
  EXPECT_THAT(RefusalOf([&] { Poll(PollOf("w", 0)); }), HasSubstr("slots is 0"));
  EXPECT_THAT(RefusalOf([&] { Poll(PollOf("")); }), HasSubstr("worker must be"));
  v1::PollRequest named = PollOf("w");
  named.set_address("localhost");
  EXPECT_THAT(RefusalOf([&] { Poll(named); }), HasSubstr("numeric IP address"));
  const v1::Assignment assignment = Take("w");
  const auto refusal = [&](const std::vector<Event>& events, int64_t first = 0) {
    return RefusalOf([&] { IsStale(ReportOf("w", assignment, events, first)); });
  };
  for (const char* outside : {"/model", "a/../../b"}) {
    EXPECT_THAT(refusal({Finished{.model_dir = outside}}), HasSubstr("within the run's folder"));
  }
  EXPECT_THAT(refusal({Progress{-1}}), HasSubstr("step is -1"));
  EXPECT_THAT(refusal({Success(), Success()}), HasSubstr("follows"));
  EXPECT_THAT(refusal({Success()}, 1), HasSubstr("0 is due"));
  EXPECT_THAT(refusal({Success()}, -1), HasSubstr("first_event"));
  EXPECT_EQ(Sql(dir(), "SELECT state FROM runs"), "running");
}

TEST_F(ServiceTest, ADatasetIsStoredWholeAndVerifiedOrNotAtAll) {
  const Files files = DatasetFiles("other");
  const std::string other = DigestOfFiles(files);
  Files incomplete = files;
  incomplete.erase(incomplete.begin());
  EXPECT_THAT(RefusalOf([&] { Put(other, incomplete); }), HasSubstr("came without"));
  EXPECT_THAT(RefusalOf([&] { Put(other, DatasetFiles("wrong")); }), HasSubstr("does not match"));
  EXPECT_THAT(RefusalOf([&] { Put(other, {{"../../x", "text"}}); }), HasSubstr("has no file"));
  EXPECT_THAT(RefusalOf([&] { Put("../x", files); }), HasSubstr("hexadecimal"));
  EXPECT_EQ(std::distance(fs::directory_iterator(dir() / "datasets"), {}), 1);

  Put(other, files);
  Put(other, files);
  fs::remove(dir() / "datasets" / other / kTrainShard);
  EXPECT_FALSE(Has(other));
  Put(other, files);
  fs::create_directory(NewPartialPath(dir() / "datasets"));
  fs::create_directory(dir() / "datasets/users.partial");
  Start();
  EXPECT_TRUE(Has(other));
  EXPECT_TRUE(fs::remove(dir() / "datasets/users.partial"));
  EXPECT_EQ(std::distance(fs::directory_iterator(dir() / "datasets"), {}), 2);
}

TEST_F(ServiceTest, LargeRepliesStayWithinOneMessage) {
  Stream(&Sweeps::Submit, Parts(400, std::format(R"({{"x": "{}"}})", std::string(16'000, 'x'))));
  const v1::GetStatusResponse status = GetStatus();
  EXPECT_LT(status.ByteSizeLong(), kGrpcLimit);
  EXPECT_GT(status.sweeps(0).runs_size(), 100);
  EXPECT_EQ(status.sweeps(0).runs_by_state().at("queued"), 400);

  const Value infinity = std::numeric_limits<double>::infinity();
  int rows = 0;
  for (const v1::QueryResponse& response : Query("SELECT grid, ?1 FROM runs", infinity)) {
    EXPECT_LT(response.ByteSizeLong(), kGrpcLimit);
    EXPECT_EQ(response.columns_size(), rows == 0 ? 2 : 0);
    EXPECT_EQ(FromWire(response.rows(0).values(1)), infinity);
    rows += response.rows_size();
  }
  EXPECT_EQ(rows, 400);
  EXPECT_THAT(RefusalOf([&] { Query("SELECT zeroblob(?1)", 5e6); }), HasSubstr("row is larger"));
}

TEST_F(ServiceTest, ASecondCoordinatorGetsNeitherTheFolderNorThePort) {
  const test::TemporaryDirectory other;
  EXPECT_THAT(RefusalOf([&] { Listener({.dir = dir()}); }), HasSubstr("another coordinator"));
  EXPECT_THAT(RefusalOf([&] { Listener({.dir = other.path(), .listen = info().address}); }),
              HasSubstr("in use"));
  EXPECT_EQ(ChooseEndpoint("", info().address).port, 0);
  EXPECT_TRUE(Has(digest()));
}

TEST(EndpointTest, MalformedAddressesAreRefused) {
  for (const char* listen : {"7070", "localhost", ":1", "localhost:", "localhost:65536",
                             "localhost:-1", "localhost:80x", "::1:80"}) {
    EXPECT_THAT(RefusalOf([&] { ChooseEndpoint(listen, ""); }), HasSubstr("give HOST:PORT"))
        << listen;
  }
  EXPECT_EQ(ChooseEndpoint("localhost:0", "").public_host, "127.0.0.1");
}

TEST(ConnectFileTest, ABadFileIsRefusedWithoutQuotingIt) {
  const test::TemporaryDirectory dir;
  for (const char* text : {R"({"format": 1, "address": "a:1", "token": "secret)", "[]", "",
                           R"({"format": 1, "address": "a:1", "token": "secret\n"})",
                           R"({"format": 2, "address": "a:1", "token": "secret"})"}) {
    EXPECT_THAT(RefusalOf([&] { ReadConnectFile(dir.Write("connect.json", text)); }),
                AllOf(HasSubstr("connect.json: "), Not(HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace ablate::server
