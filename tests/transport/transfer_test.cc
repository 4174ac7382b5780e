#include <gmock/gmock.h>
#include <sys/stat.h>

#include "ablate/v1/artifact_service.grpc.pb.h"
#include "common/core/stored_model.h"
#include "common/rpc/artifacts.h"
#include "server/artifacts/backup.h"
#include "tests/server/service_fixture.h"
#include "tests/transport/support.h"

namespace ablate::server {
namespace {

using test::Plant;
using test::Tree;
using test::TreeOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::ThrowsMessage;
using ::testing::UnorderedElementsAre;

std::string Checkpoint(int attempt, int step) {
  return std::format("checkpoints/attempt-{}-step-{}.ckpt", attempt, step);
}

Tree Result() {
  return {{"model-1/config.json", "{}"}, {"model-1/model.safetensors", "w"}, {"record.jsonl", "r"}};
}

ino_t InodeOf(const fs::path& path) {
  struct stat status{};
  EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
  return status.st_ino;
}

// Worker "w" has the first attempt of the sweep's one run, and a folder of its own.
class Transfer : public ServiceTest {
 protected:
  Transfer() {
    Submit(1);
    assignment_ = Take("w");
  }

  Publisher publisher() const { return {"w", "1", run(), 1}; }
  std::string run() const { return assignment_.id().run(); }
  fs::path local() const { return worker_.path() / "run"; }
  fs::path cache() const { return worker_.path() / "cache"; }
  fs::path remote() const { return dir() / "runs" / run(); }

  std::optional<int64_t> SaveAndPublish(int step) {
    Plant(local(), {{Checkpoint(1, step), std::to_string(step)}});
    return PublishCheckpoint(info(), publisher(), local(), {});
  }

  void End(Outcome outcome) {
    const Finished finished = outcome == Outcome::kSucceeded ? Success() : Finished{outcome};
    ASSERT_FALSE(IsStale(ReportOf("w", assignment_, {finished})));
  }

  // Offers `names`, does `meanwhile`, and sends the worker's first checkpoint.
  grpc::StatusCode PublishByHand(
      const std::vector<std::string>& names, const std::function<void()>& meanwhile = [] {}) {
    Plant(local(), {{Checkpoint(1, 1), "state"}});
    v1::ArtifactService::Stub stub(OpenChannel(info()));
    grpc::ClientContext context;
    PrepareCall(context, info(), kCallTimeout);
    const auto stream = stub.Publish(&context);
    v1::PublishRequest request;
    v1::PublishOffer& offer = *request.mutable_offer();
    offer.set_worker("w");
    offer.set_incarnation("1");
    offer.set_run(run());
    offer.set_attempt(1);
    offer.mutable_names()->Add(names.begin(), names.end());
    if (v1::PublishResponse response; stream->Write(request) && stream->Read(&response)) {
      SendFile(OpenCheckpoints(local()).at(0), [&](const v1::Piece& piece) {
        if (!piece.digest().empty()) meanwhile();
        *request.mutable_piece() = piece;
        stream->Write(request);
      });
    }
    stream->WritesDone();
    return stream->Finish().error_code();
  }

  // Has the sweep hold another run in place of this one.
  void Drop() {
    std::vector<v1::SubmitRequest> parts = {Parts(2).back()};
    parts[0].set_total_runs(1);
    Stream(&Sweeps::Submit, parts);
  }

  std::vector<std::string> Collect(const GarbageRequest& request = {}) {
    std::vector<std::string> items;
    for (const GarbageItem& item : RequestGarbageCollection(info(), request).items) {
      items.push_back(
          std::format("{} {} {}", item.kind, fs::path(item.path).filename().string(), item.bytes));
    }
    return items;
  }

 private:
  test::TemporaryDirectory worker_;
  v1::Assignment assignment_;
};

TEST_F(Transfer, TheSharedFolderIsFoundAndTheMarkerRemoved) {
  EXPECT_EQ(FindSharedFolder(info(), {}), dir());
  EXPECT_THAT(TreeOf(dir() / "scratch"), IsEmpty());
}

TEST_F(Transfer, ADatasetIsFetchedOnceHoweverManyWantIt) {
  Plant(cache(), {{digest() + ".partial/killed/train.tokens", "da"}});
  const auto fetch = [&] { return InodeOf(FetchDataset(info(), digest(), cache(), {})); };
  auto other = std::async(std::launch::async, fetch);
  const ino_t inode = fetch();
  EXPECT_EQ(other.get(), inode);
  EXPECT_EQ(TreeOf(cache() / digest()), DatasetFiles("data"));
  EXPECT_THAT(NamesIn(cache()), ElementsAre(digest(), digest() + ".lock"));
  Stop();
  EXPECT_EQ(fetch(), inode);
}

TEST_F(Transfer, ADatasetThatRottedOnTheCoordinatorIsNotCached) {
  Plant(dir() / "datasets" / digest(), {{"train.tokens", "date"}});
  EXPECT_THAT([&] { FetchDataset(info(), digest(), cache(), {}); },
              ThrowsMessage<Error>(HasSubstr("is damaged")));
  EXPECT_THAT(TreeOf(cache()), ElementsAre(Key(digest() + ".lock")));
}

TEST_F(Transfer, ADatasetThatRottedInTheWorkersCacheIsFetchedAgain) {
  for (const std::string_view name : {kTrainShard, kValidationShard, kTokenizerFile}) {
    Plant(FetchDataset(info(), digest(), cache(), {}), {{std::string(name), "date"}});
    EXPECT_EQ(TreeOf(FetchDataset(info(), digest(), cache(), {})), DatasetFiles("data"));
  }
}

TEST_F(Transfer, TheValidationShardAloneIsVerifiedToo) {
  Plant(dir() / "datasets" / digest(), {{"validation.tokens", "date"}});
  fs::create_directories(cache());
  EXPECT_THAT([&] { FetchValidationShard(info(), digest(), cache(), {}); },
              ThrowsMessage<BadInput>(HasSubstr("is damaged")));
  EXPECT_FALSE(Has(digest()));
  Put(digest(), DatasetFiles("data"));
  FetchValidationShard(info(), digest(), cache(), {});
  EXPECT_EQ(TreeOf(cache()), (Tree{{"validation.tokens", "data"}}));
}

TEST_F(Transfer, TheNewestTwoCheckpointsStayUntilTheResultComes) {
  EXPECT_EQ(PublishCheckpoint(info(), publisher(), local(), {}), std::nullopt);
  for (const int step : {8, 9, 10}) EXPECT_EQ(SaveAndPublish(step), step);
  EXPECT_EQ(TreeOf(remote()), (Tree{{Checkpoint(1, 9), "9"}, {Checkpoint(1, 10), "10"}}));
  Plant(local(), Result());
  PublishResult(info(), publisher(), local(), "model-1", {});
  EXPECT_EQ(TreeOf(remote()), Result());
}

TEST_F(Transfer, ARunThatDivergedPublishesItsRecordAlone) {
  SaveAndPublish(1);
  Plant(local(), {{"record.jsonl", "r"}});
  EXPECT_THROW(PublishResult(info(), publisher(), local(), "model-1", {}), Error);
  PublishResult(info(), publisher(), local(), "", {});
  EXPECT_EQ(TreeOf(remote()), (Tree{{"record.jsonl", "r"}}));
}

TEST_F(Transfer, PublishingAgainSendsNothing) {
  Plant(local(), Result());
  PublishResult(info(), publisher(), local(), "model-1", {});
  const ino_t inode = InodeOf(remote() / "model-1/model.safetensors");
  PublishResult(info(), publisher(), local(), "model-1", {});
  EXPECT_EQ(InodeOf(remote() / "model-1/model.safetensors"), inode);
  EXPECT_EQ(TreeOf(remote()), Result());
}

TEST_F(Transfer, FetchingARunMirrorsItAndKeepsWhatIsTheSame) {
  SaveAndPublish(1);
  SaveAndPublish(2);
  const ino_t inode = InodeOf(local() / Checkpoint(1, 1));
  Plant(local(), {{Checkpoint(1, 2), "rotten"}, {Checkpoint(1, 3), "unpublished"}});
  Plant(local(), Result());
  FetchRun(info(), run(), local(), {});
  EXPECT_EQ(TreeOf(local()), (Tree{{Checkpoint(1, 1), "1"}, {Checkpoint(1, 2), "2"}}));
  EXPECT_EQ(InodeOf(local() / Checkpoint(1, 1)), inode);

  fs::remove_all(remote());
  Plant(remote(), Result());
  FetchRun(info(), run(), local(), {});
  EXPECT_EQ(TreeOf(local()), Result());
}

TEST_F(Transfer, OnlyTheCurrentAttemptsWorkerCanPublish) {
  Plant(local(), {{Checkpoint(1, 1), "state"}});
  for (const Publisher& other :
       {Publisher{"v", "1", run(), 1}, Publisher{"w", "2", run(), 1}, Publisher{"w", "1", run(), 2},
        Publisher{"w", "1", std::string(16, '0'), 1}}) {
    EXPECT_THROW(PublishCheckpoint(info(), other, local(), {}), StaleAttempt);
  }
  End(Outcome::kInterrupted);
  EXPECT_THROW(PublishCheckpoint(info(), publisher(), local(), {}), StaleAttempt);
  EXPECT_THAT(NamesIn(dir() / "runs"), IsEmpty());
}

TEST_F(Transfer, AnAttemptThatEndsDuringItsUploadStoresNothing) {
  EXPECT_EQ(PublishByHand({Checkpoint(1, 1)}, [&] { End(Outcome::kInterrupted); }),
            grpc::StatusCode::ABORTED);
  EXPECT_THAT(NamesIn(remote()), IsEmpty());
}

TEST_F(Transfer, AnOfferThatIsOutOfPlaceOrNotKeptStoresNothing) {
  using Names = std::vector<std::string>;
  for (const Names& names : {Names{}, Names{"../../results.db"}, Names{"model-1/../record.jsonl"},
                             Names{Checkpoint(2, 1)}, Names{Checkpoint(1, 2)},
                             Names{Checkpoint(1, 1), "record.jsonl"}}) {
    EXPECT_EQ(PublishByHand(names), grpc::StatusCode::INVALID_ARGUMENT);
    EXPECT_THAT(NamesIn(remote()), IsEmpty());
  }
  EXPECT_EQ(PublishByHand({Checkpoint(1, 1)}), grpc::StatusCode::OK);
}

TEST_F(Transfer, NoNameLeadsOutOfAFolder) {
  const PieceSink nowhere = [](const v1::Piece&) { ADD_FAILURE(); };
  EXPECT_THROW(FetchModel(info(), run(), "../../secrets", nowhere), BadInput);
  EXPECT_THROW(FetchModel(info(), "..", "model-1", nowhere), BadInput);
  EXPECT_THROW(FetchRun(info(), "..", local(), {}), BadInput);
  EXPECT_THROW(FetchDataset(info(), "../secrets", cache(), {}), BadInput);
  Plant(local(), Result());
  EXPECT_THROW(PublishResult(info(), {"w", "1", "..", 1}, local(), "model-1", {}), BadInput);
}

TEST_F(Transfer, AStoppedOrUnansweredTransferSaysWhich) {
  const std::stop_source stop;
  stop.request_stop();
  EXPECT_THROW(FetchRun(info(), run(), local(), stop.get_token()), Cancelled);
  Stop();
  EXPECT_THROW(FetchRun(info(), run(), local(), {}), Unreachable);
  EXPECT_THAT(NamesIn(local()), IsEmpty());
}

TEST_F(Transfer, EachCallNeedsItsRole) {
  Plant(remote(), Result());
  Plant(local(), Result());
  const PieceSink discard = [](const v1::Piece&) {};
  const std::vector<std::pair<std::string, std::function<void()>>> calls = {
      {"worker", [&] { FindSharedFolder(info(), {}); }},
      {"worker", [&] { FetchDataset(info(), digest(), cache() / info().role, {}); }},
      {"worker", [&] { FetchRun(info(), run(), local(), {}); }},
      {"worker", [&] { PublishResult(info(), publisher(), local(), "model-1", {}); }},
      {"worker", [&] { Take("w"); }},
      {"reader", [&] { FetchModel(info(), run(), "model-1", discard); }},
      {"reader", [&] { Query("SELECT ?1", {}); }},
      {"user", [&] { FetchBackup(info(), discard); }},
      {"user", [&] { Collect(); }},
      {"user", [&] { Submit(1); }}};
  for (const std::string role : {"worker", "reader", "user"}) {
    info() = ReadConnectFile(dir() / std::format("connect-{}.json", role));
    for (const auto& [needed, call] : calls) {
      const bool allowed = role == needed || (role == "user" && needed == "reader");
      EXPECT_THAT(RefusalOf(call), HasSubstr(allowed ? "(accepted)" : "needs the " + needed));
    }
  }
}

TEST_F(Transfer, GcLeavesALiveRunAloneEvenIfNoSweepHoldsIt) {
  const Tree files = {
      {Checkpoint(1, 1), "1"}, {"record.jsonl.0a.partial", "1"}, {"model-1/config.json", "1"}};
  Plant(remote(), files);
  Drop();
  EXPECT_THAT(Collect({.results = true}), IsEmpty());
  EXPECT_EQ(TreeOf(remote()), files);

  End(Outcome::kInterrupted);
  EXPECT_THAT(Collect({.dry_run = true}), ElementsAre(std::format("dropped_run {} 3", run())));
  EXPECT_EQ(TreeOf(remote()), files);
  EXPECT_THAT(Collect(), ElementsAre(std::format("dropped_run {} 3", run())));
  EXPECT_THAT(NamesIn(dir() / "runs"), IsEmpty());
}

TEST_F(Transfer, GcKeepsWhatAWantedRunCouldGoOnFrom) {
  Cancel("s");
  End(Outcome::kInterrupted);
  Tree needed = Result();
  needed[Checkpoint(1, 1)] = "1";
  Plant(remote(), needed);
  Plant(remote(), {{Checkpoint(1, 2) + ".0a.partial", "22"}});
  EXPECT_THAT(Collect({.results = true}),
              ElementsAre("partial attempt-1-step-2.ckpt.0a.partial 2"));
  EXPECT_EQ(TreeOf(remote()), needed);

  fs::remove(remote() / "record.jsonl");
  EXPECT_THAT(Collect(), ElementsAre("leftover model-1 3"));
}

TEST_F(Transfer, GcRemovesAResultOnlyIfAskedTo) {
  Tree kept = Result();
  kept["notes.txt"] = "mine";
  Plant(remote(), kept);
  Plant(remote(), {{Checkpoint(1, 1), "1"}, {"model-0/config.json", "22"}});
  Plant(dir() / "runs" / std::string(16, '0'), Result());
  End(Outcome::kSucceeded);
  Drop();
  EXPECT_THAT(Collect(),
              UnorderedElementsAre("leftover attempt-1-step-1.ckpt 1", "leftover model-0 2"));
  EXPECT_EQ(TreeOf(remote()), kept);
  EXPECT_EQ(RequestGarbageCollection(info(), {}).spared_runs, 2);

  EXPECT_THAT(Collect({.results = true}),
              UnorderedElementsAre(std::format("dropped_result {} 4", run()),
                                   "dropped_result 0000000000000000 4"));
  EXPECT_THAT(NamesIn(dir() / "runs"), ElementsAre(run()));
  EXPECT_EQ(TreeOf(remote()), (Tree{{"notes.txt", "mine"}}));
  EXPECT_EQ(Submit(1).added(), 1);
}

TEST_F(Transfer, GcSparesADatasetWhoseSubmitIsUnderWay) {
  const std::string other = DigestOfFiles(DatasetFiles("more"));
  Put(other, DatasetFiles("more"));
  EXPECT_THAT(Collect(), IsEmpty());
  Start();  // Its client would ask again.
  EXPECT_THAT(Collect({.dry_run = true}), ElementsAre(std::format("dataset {} 20", other)));
  EXPECT_TRUE(Has(other));
  EXPECT_THAT(Collect(), IsEmpty());
  Start();
  Collect();
  EXPECT_THAT(NamesIn(dir() / "datasets"), ElementsAre(digest()));
}

TEST_F(Transfer, ABackupKeepsGcOutAndHasTheModelOfARunThatEndsMeanwhile) {
  SaveAndPublish(1);
  fs::create_directories(cache());
  FileReceiver receiver(cache(), IsBackupFile);
  SendBackup(dir(), dir() / "scratch", [&](const v1::Piece& piece) {
    if (receiver.bytes() == 0) {
      EXPECT_THAT([&] { Collect(); }, ThrowsMessage<Error>(HasSubstr("under way")));
      Plant(local(), Result());
      PublishResult(info(), publisher(), local(), "model-1", {});
      End(Outcome::kSucceeded);
    }
    receiver.Add(piece);
  });
  EXPECT_EQ(Sql(cache(), "SELECT state FROM runs"), "succeeded");
  EXPECT_EQ(TreeOf(cache() / "runs" / run() / "model-1"), TreeOf(remote() / "model-1"));
  EXPECT_TRUE(fs::exists(cache() / "runs" / run() / kRecordFile));
  EXPECT_THAT(MissingFrom(cache()), IsEmpty());
}

}  // namespace
}  // namespace ablate::server
