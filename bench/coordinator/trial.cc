#include "bench/coordinator/trial.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <format>
#include <optional>
#include <thread>

#include "ablate/token_shard.h"
#include "ablate/v1/sweep_service.grpc.pb.h"
#include "ablate/variants.h"
#include "ablate/version.h"
#include "bench/coordinator/fleet.h"
#include "bench/coordinator/server_process.h"
#include "common/core/identity/identity.h"
#include "common/rpc/channel.h"
#include "server/store/folder.h"
#include "server/store/sqlite.h"

namespace ablate::bench {
namespace {

namespace fs = std::filesystem;
using server::Database;
using std::chrono::milliseconds;

constexpr milliseconds kCallTimeout{120'000};
constexpr milliseconds kStatusInterval{50};
constexpr milliseconds kWindow{15'000};
constexpr int kRoundsBetweenListings = 20;
// An outside client holds one read transaction open for this part of the window.
constexpr milliseconds kReaderComes{3'000};
constexpr milliseconds kReaderGoes{10'000};
// What `ablate status` asks for, without and with a sweep's name.
constexpr int kRunsInOverview = 20;
constexpr int kRunsInListing = 5000;
constexpr int kRunsInPart = 500;
// So that the queue stays above its size while the fleet takes from it.
constexpr int kSpareRunsForWorker = 4;

// No simulated worker reads it, so it only has to be there.
std::string PlaceDataset(const fs::path& dir) {
  const fs::path draft = dir / "datasets" / "draft";
  fs::create_directories(draft);
  for (const auto name :
       {kTrainShard, kValidationShard, kTokenizerFile, kTokenizerConfigFile, kDatasetManifest}) {
    WriteFileAtomically(draft / name, name);
  }
  std::string digest = DigestOfDataset(draft);
  fs::rename(draft, dir / "datasets" / digest);
  return digest;
}

RunSpec FirstSpec(const std::string& dataset) {
  const std::string standard(kStandardVariant);
  return {.model = {.hidden = 896,
                    .ffn = 4864,
                    .heads = 14,
                    .kv_heads = 2,
                    .context = 2048,
                    .vocabulary = 50304,
                    .layer_mixers = std::vector(24, standard)},
          .recipe = {.steps = kMostSteps, .batch = 256},
          .dataset = dataset,
          .variant_versions = {{standard, VariantNamed(standard).version}},
          .numerics_version = kNumericsVersion};
}

class User {
 public:
  explicit User(const ConnectInfo& info) : info_(info), stub_(OpenChannel(info)) {}

  // The runs differ in their seeds, which go on from `spec`'s.
  void Submit(const std::string& sweep, int runs, RunSpec& spec) {
    grpc::ClientContext context;
    PrepareCall(context, info_, kCallTimeout);
    v1::SubmitResponse response;
    const auto writer = stub_.Submit(&context, &response);
    v1::SubmitRequest part;
    part.set_sweep(sweep);
    part.set_total_runs(runs);
    const std::string execution = Serialize(Execution{});
    for (int left = runs; left-- > 0; ++spec.seed) {
      v1::SweepRun& run = *part.add_runs();
      run.set_variant(kStandardVariant);
      run.set_placement("uniform");
      run.set_grid(R"({"train.lr":0.0004})");
      run.set_spec(Serialize(spec));
      run.set_execution(execution);
      if (left % kRunsInPart != 0) continue;
      writer->Write(part);
      part.clear_runs();
    }
    writer->WritesDone();
    CheckCall(writer->Finish(), info_);
  }

  // Returns how many runs are queued.
  int64_t AskStatus(const std::string& sweep, int max_runs) {
    grpc::ClientContext context;
    PrepareCall(context, info_, kCallTimeout);
    v1::GetStatusRequest request;
    request.set_sweep(sweep);
    request.set_max_runs(max_runs);
    v1::GetStatusResponse response;
    CheckCall(stub_.GetStatus(&context, request, &response), info_);
    int64_t queued = 0;
    for (v1::SweepStatus& status : *response.mutable_sweeps()) {
      queued += (*status.mutable_runs_by_state())["queued"];
    }
    return queued;
  }

 private:
  ConnectInfo info_;
  v1::SweepService::Stub stub_;
};

double Timed(const auto& action) {
  const Clock::time_point start = Clock::now();
  action();
  return SecondsSince(start);
}

void AwaitWorking(const Fleet& fleet, int workers) {
  const Clock::time_point deadline = Clock::now() + kCallTimeout;
  while (fleet.record().working != workers) {
    if (Clock::now() > deadline) {
      throw Error(std::format("{} workers report, and not {}", fleet.record().working, workers));
    }
    std::this_thread::sleep_for(kStatusInterval);
  }
}

void Watch(const fs::path& dir, const ServerProcess& server, const Fleet& fleet, User& user,
           Figures& figures) {
  Database reader(dir / server::kDatabaseFile, Database::Access::kRead);
  const Fleet::Record before = fleet.record();
  const double cpu_before = server.CpuSeconds();
  const Clock::time_point start = Clock::now();
  bool reading = false;
  for (int round = 1; Clock::now() < start + kWindow; ++round) {
    const Clock::duration elapsed = Clock::now() - start;
    if (reading != (elapsed >= kReaderComes && elapsed < kReaderGoes)) {
      reading = !reading;
      reader.Execute(reading ? "BEGIN; SELECT * FROM curves LIMIT 1" : "COMMIT");
    }
    figures.overviews.push_back(
        Timed([&] { figures.fewest_queued = user.AskStatus("", kRunsInOverview); }));
    if (round % kRoundsBetweenListings == 1) {
      figures.listings.push_back(Timed([&] { user.AskStatus("large", kRunsInListing); }));
    }
    std::this_thread::sleep_until(start + round * kStatusInterval);
  }
  const Fleet::Record after = fleet.record();
  figures.window = SecondsSince(start);
  figures.cpu = server.CpuSeconds() - cpu_before;
  figures.reports = after.reports - before.reports;
  figures.points = after.points - before.points;
  figures.failed_calls = after.failed_calls - before.failed_calls;
  figures.reassignments.assign(
      after.reassignment_seconds.begin() + std::ssize(before.reassignment_seconds),
      after.reassignment_seconds.end());
}

// A worker never sends again what was acknowledged, so a point that the kill lost stays missing.
void Verify(const fs::path& dir, const Fleet::Record& record, Figures& figures) {
  Database database(dir / server::kDatabaseFile, Database::Access::kRead);
  figures.acknowledged_points = record.points;
  figures.missing_points = record.points;
  for (const auto& [run, step] : record.acknowledged_step) {
    figures.missing_points -=
        database.Select("SELECT count(*) FROM curves WHERE run = ?1 AND step <= ?2", {run, step})
            .Only()
            .Integer(0);
  }
  figures.lost_attempts =
      database.Select("SELECT count(*) FROM attempts WHERE outcome != 'succeeded'")
          .Only()
          .Integer(0);
}

}  // namespace

Figures RunTrial(const fs::path& dir, const Load& load) {
  Figures figures;
  RunSpec spec = FirstSpec(PlaceDataset(dir));
  std::optional<ServerProcess> server(std::in_place, dir);
  User user(server->info());
  figures.submit = Timed([&] { user.Submit("large", load.queued_runs, spec); });
  user.Submit("spare", load.workers * kSpareRunsForWorker, spec);

  const Fleet fleet(server->info(), load.workers);
  AwaitWorking(fleet, load.workers);
  Watch(dir, *server, fleet, user, figures);
  figures.peak_bytes = server->PeakResidentBytes();

  const Clock::time_point killed_at = Clock::now();
  server.reset();
  AwaitWorking(fleet, 0);
  server.emplace(dir);
  User(server->info()).AskStatus("", kRunsInOverview);
  figures.until_status = SecondsSince(killed_at);
  AwaitWorking(fleet, load.workers);
  figures.until_all_report = SecondsSince(killed_at);
  figures.peak_bytes = std::max(figures.peak_bytes, server->PeakResidentBytes());

  const Fleet::Record record = fleet.record();
  server.reset();
  Verify(dir, record, figures);
  return figures;
}

}  // namespace ablate::bench
