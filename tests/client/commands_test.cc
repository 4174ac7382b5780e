#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "ablate/token_shard.h"
#include "ablate/v1/sweep_service.grpc.pb.h"
#include "client/commands/export.h"
#include "client/commands/submit.h"
#include "client/commands/wait.h"
#include "common/base/error.h"
#include "common/rpc/connect_file.h"
#include "tests/support/temporary_directory.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// A coordinator with gRPC's default limits that records what it is sent. Tests read its fields
// between calls.
struct FakeCoordinator : v1::SweepService::Service {
  explicit FakeCoordinator(const fs::path& connect_file) {
    int port = 0;
    server = grpc::ServerBuilder()
                 .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                 .RegisterService(this)
                 .BuildAndStart();
    WriteConnectFile(connect_file, {.address = "127.0.0.1:" + std::to_string(port), .token = "t"});
  }

  grpc::Status HasDataset(grpc::ServerContext*, const v1::HasDatasetRequest*,
                          v1::HasDatasetResponse* response) override {
    response->set_present(!files.empty());
    return grpc::Status::OK;
  }

  grpc::Status PutDataset(grpc::ServerContext*, grpc::ServerReader<v1::PutDatasetRequest>* reader,
                          v1::PutDatasetResponse*) override {
    for (v1::PutDatasetRequest piece; reader->Read(&piece);) files[piece.file()] += piece.data();
    return grpc::Status::OK;
  }

  grpc::Status Submit(grpc::ServerContext*, grpc::ServerReader<v1::SubmitRequest>* reader,
                      v1::SubmitResponse* response) override {
    ++submits;
    if (refuses) return {grpc::StatusCode::INVALID_ARGUMENT, "refused"};
    placements.clear();
    for (v1::SubmitRequest part; reader->Read(&part);) {
      for (const v1::SweepRun& run : part.runs()) placements.push_back(run.placement());
      response->set_added(part.total_runs());
    }
    return submits <= replies_lost ? grpc::Status(grpc::StatusCode::UNAVAILABLE, "lost")
                                   : grpc::Status::OK;
  }

  grpc::Status GetStatus(grpc::ServerContext*, const v1::GetStatusRequest*,
                         v1::GetStatusResponse* response) override {
    (*response->add_sweeps()->mutable_runs_by_state())[state] = 1;
    return grpc::Status::OK;
  }

  grpc::Status Query(grpc::ServerContext*, const v1::QueryRequest*,
                     grpc::ServerWriter<v1::QueryResponse>*) override {
    return grpc::Status::OK;
  }

  std::map<std::string, std::string> files;
  std::vector<std::string> placements;
  int submits = 0;
  int replies_lost = 0;
  bool refuses = false;
  std::string state = "queued";
  std::unique_ptr<grpc::Server> server;
};

class WithCoordinator : public ::testing::Test {
 protected:
  // Both its runs and its training shard are more than one message can hold.
  sweep::SweepPlan LargePlan() const {
    sweep::SweepPlan plan = {.submission = {.name = "large"}, .datasets = {{.dir = folder.path()}}};
    for (int i = 0; i < 600; ++i) {
      plan.submission.runs.push_back(
          {.labels = {.placement = std::to_string(i) + std::string(10'000, ' ')}});
    }
    for (const auto name :
         {kValidationShard, kTokenizerFile, kTokenizerConfigFile, kDatasetManifest}) {
      folder.Write(name, name);
    }
    std::string shard;
    for (int i = 0; i < 800'000; ++i) shard += std::to_string(i);
    folder.Write(kTrainShard, shard);
    return plan;
  }

  test::TemporaryDirectory folder;
  fs::path connect_file = folder.path() / "connect.json";
  std::unique_ptr<FakeCoordinator> coordinator = std::make_unique<FakeCoordinator>(connect_file);
  Connection connection{connect_file};
};

TEST_F(WithCoordinator, ALargeSweepArrivesWholeThroughLostRepliesAndItsDataOnce) {
  const sweep::SweepPlan plan = LargePlan();
  coordinator->replies_lost = 2;
  EXPECT_EQ(SubmitPlan(connection, plan).added(), 600);
  EXPECT_EQ(coordinator->submits, 3);
  EXPECT_TRUE(std::ranges::equal(coordinator->placements, plan.submission.runs, {}, {},
                                 [](const SweepRun& run) { return run.labels.placement; }));
  EXPECT_EQ(coordinator->files.size(), 5);
  for (const auto& [name, bytes] : coordinator->files) {
    EXPECT_TRUE(bytes == ReadFile(folder.path() / name)) << name;
  }
}

TEST_F(WithCoordinator, ARefusalInMidStreamIsNotRetried) {
  coordinator->refuses = true;
  EXPECT_THROW(SubmitPlan(connection, LargePlan()), BadInput);
  EXPECT_EQ(coordinator->submits, 1);
}

TEST_F(WithCoordinator, WaitingFailsOnlyForFailedAndCancelledRuns) {
  for (const auto& [state, outcome] :
       {std::pair("succeeded", WaitOutcome::kCompleted),
        std::pair("diverged", WaitOutcome::kCompleted), std::pair("failed", WaitOutcome::kFailed),
        std::pair("cancelled", WaitOutcome::kFailed), std::pair("paused", WaitOutcome::kStopped)}) {
    coordinator->state = state;
    int asked = 0;
    EXPECT_EQ(WaitForSweep(connection, "s", [&] { return ++asked > 2; }), outcome) << state;
  }
}

TEST_F(WithCoordinator, WaitingFollowsACoordinatorToAnotherPort) {
  int asked = 0;
  const auto interfere = [&] {
    if (++asked == 2) {
      coordinator.reset();
      fs::remove(connect_file);
    } else if (asked == 6) {
      coordinator = std::make_unique<FakeCoordinator>(connect_file);
      coordinator->state = "succeeded";
    }
    return asked > 100;
  };
  EXPECT_EQ(WaitForSweep(connection, "s", interfere), WaitOutcome::kCompleted);
}

TEST_F(WithCoordinator, AskFindsTheCallByItsMessages) {
  coordinator->state = "paused";
  const v1::GetStatusRequest request;
  EXPECT_EQ(RunsIn(connection.Ask<v1::GetStatusResponse>(request).sweeps(0), "paused"), 1);
  EXPECT_THROW(connection.Ask<v1::DrainResponse>(request), Error);
}

class Exporting : public ::testing::Test {
 protected:
  Exporting() { fs::create_directory(out); }

  test::TemporaryDirectory folder;
  fs::path model = folder.Write("model/config.json", "{}").parent_path();
  fs::path out = folder.path() / "out";
};

TEST_F(Exporting, FillsANewFolderAnEmptyOneOrOneBehindALink) {
  fs::create_directory(out / "empty");
  fs::permissions(out / "empty", fs::perms::owner_all);
  fs::create_directory(out / "linked");
  fs::create_directory_symlink("linked", out / "link");
  for (const char* name : {"a/b/new", "slash/", "empty/", "link"}) {
    CopyModel(model, out / name);
    EXPECT_EQ(ReadFile(out / name / "config.json"), "{}") << name;
  }
  EXPECT_EQ(fs::status(out / "empty").permissions(), fs::perms::owner_all);
  EXPECT_TRUE(fs::is_symlink(out / "link"));
}

TEST_F(Exporting, OverwritesNothing) {
  const fs::path file = folder.Write("out/mine/config.json", "mine");
  const fs::path empty_file = folder.Write("out/empty", "");
  fs::create_symlink("nowhere", out / "dangling");
  for (const fs::path& taken : {file, file.parent_path(), empty_file, out / "dangling"}) {
    EXPECT_THROW(CopyModel(model, taken), BadInput) << taken;
  }
  EXPECT_EQ(ReadFile(file), "mine");
  EXPECT_EQ(std::distance(fs::directory_iterator(out), {}), 3);
}

TEST_F(Exporting, LeavesNothingIfAFileCannotBeCopied) {
  fs::create_symlink("nowhere", model / "model.safetensors");
  EXPECT_THROW(CopyModel(model, out / "copy"), Error);
  EXPECT_TRUE(fs::is_empty(out));
}

}  // namespace
}  // namespace ablate
