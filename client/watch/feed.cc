#include "client/watch/feed.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <condition_variable>
#include <tuple>
#include <utility>

#include "ablate/v1/monitor_service.grpc.pb.h"
#include "common/rpc/channel.h"
#include "server/store/folder.h"

namespace ablate::watch {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{500};

server::Tally FromWire(const v1::Tally& wire) {
  return {{wire.runs_by_state().begin(), wire.runs_by_state().end()},
          wire.steps_done(),
          wire.steps_total()};
}

server::SweepGrid GridFromWire(const v1::WatchedSweep& wire) {
  server::SweepGrid grid{.name = wire.name(), .tally = FromWire(wire.tally())};
  for (const v1::Cell& cell : wire.cells()) {
    grid.cells.push_back({cell.variant(), cell.placement(), cell.grid(), FromWire(cell.tally())});
    if (cell.has_val_loss()) grid.cells.back().val_loss = cell.val_loss();
  }
  for (const v1::Failure& failure : wire.failures()) {
    grid.failures.push_back({.run = failure.run(),
                             .attempt = failure.attempt(),
                             .variant = failure.variant(),
                             .placement = failure.placement(),
                             .grid = failure.grid(),
                             .seed = failure.seed(),
                             .outcome = failure.outcome(),
                             .message = failure.message(),
                             .age_seconds = failure.age_seconds()});
  }
  return grid;
}

RunProgress FromWire(const v1::LiveRun& wire) {
  RunProgress run = {.run = wire.run(),
                     .variant = wire.variant(),
                     .placement = wire.placement(),
                     .seed = static_cast<uint64_t>(wire.seed()),
                     .grid = wire.grid(),
                     .state = "running",
                     .attempts = wire.attempt(),
                     .step = wire.step(),
                     .steps = wire.steps(),
                     .reason = wire.evaluating() ? "evaluating" : "",
                     .ranks = wire.ranks()};
  if (wire.has_train_loss()) run.train_loss = wire.train_loss();
  if (wire.has_tokens_per_second()) run.tokens_per_second = wire.tokens_per_second();
  return run;
}

Sweep FromWire(const v1::WatchedSweep& wire) {
  Sweep sweep(GridFromWire(wire));
  std::vector<RunProgress>& runs = sweep.progress.runs;
  for (const v1::LiveRun& run : wire.runs()) runs.push_back(FromWire(run));
  std::ranges::sort(runs, {}, [](const RunProgress& run) {
    return std::tie(run.variant, run.placement, run.grid, run.seed);
  });
  if (!wire.why_waiting().empty()) {
    runs.push_back(
        {.state = "queued", .reason = wire.why_waiting(), .infeasible = wire.infeasible()});
  }
  return sweep;
}

Worker FromWire(const v1::WatchedWorker& wire) {
  Worker worker{.summary = {.name = wire.name(),
                            .device = wire.device(),
                            .slots = wire.slots(),
                            .busy_slots = wire.busy_slots(),
                            .state = wire.state()}};
  for (const v1::Gpu& gpu : wire.gpus()) worker.gpus.push_back(GpuFromWire(gpu));
  return worker;
}

Picture FromWire(const v1::WatchResponse& wire) {
  Picture picture{.workers = std::vector<Worker>(),
                  .trouble = wire.write_failure(),
                  .notices = {wire.notices().begin(), wire.notices().end()}};
  for (const v1::WatchedSweep& sweep : wire.sweeps()) picture.sweeps.push_back(FromWire(sweep));
  for (const v1::WatchedWorker& each : wire.workers()) picture.workers->push_back(FromWire(each));
  return picture;
}

Picture StoredPicture(const std::filesystem::path& dir, const std::string& sweep) {
  Picture picture{.trouble = "No coordinator answers, so this is the stored state."};
  const std::string name = sweep.empty() ? server::LatestSweep(dir) : sweep;
  if (!name.empty()) picture.sweeps.emplace_back(server::ReadSweepGrid(dir, name));
  return picture;
}

}  // namespace

Feed::Feed(Source source, std::string sweep)
    : source_(std::move(source)),
      sweep_(std::move(sweep)),
      thread_([this](const std::stop_token& stop) {
        try {
          Follow(stop);
        } catch (const std::exception&) {
          const std::scoped_lock lock(mutex_);
          failure_ = std::current_exception();
        }
      }) {}

std::optional<Picture> Feed::Take() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return std::exchange(newest_, std::nullopt);
}

void Feed::Follow(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      Stream(stop);
    } catch (const Error& error) {
      if (stop.stop_requested()) return;
      if (!source_.dir.empty()) {
        // The folder's connect file may be missing, another user's, or out of date.
        Publish(StoredPicture(source_.dir, sweep_));
      } else if (const auto dir = std::filesystem::absolute(source_.connect_file).parent_path();
                 last_live_ && !std::filesystem::exists(source_.connect_file) &&
                 std::filesystem::exists(dir / server::kDatabaseFile)) {
        Publish(StoredPicture(dir, sweep_));  // `ablate run` has ended there.
      } else if (dynamic_cast<const Unreachable*>(&error) != nullptr) {
        Picture picture = last_live_.value_or(Picture());
        picture.workers.reset();
        picture.notices.clear();
        picture.trouble = "The coordinator does not answer; trying again.";
        Publish(picture);
      } else {
        throw;
      }
    }
    std::unique_lock lock(mutex_);
    std::condition_variable_any().wait_for(lock, stop, kRetryInterval, [] { return false; });
  }
}

void Feed::Stream(const std::stop_token& stop) {
  const std::filesystem::path file = ConnectFileOf(source_);
  // `ablate run` removes the file as it ends, and writes it again when it resumes.
  if (last_live_ && !std::filesystem::exists(file)) throw Unreachable("the connect file is gone");
  const ConnectInfo info = ReadConnectFile(file);
  v1::MonitorService::Stub stub(OpenChannel(info));
  grpc::ClientContext context;
  PrepareCall(context, info);
  const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
  v1::WatchRequest request;
  request.set_sweep(sweep_);
  const auto reader = stub.Watch(&context, request);
  for (v1::WatchResponse response; reader->Read(&response);) {
    last_live_ = FromWire(response);
    Publish(*last_live_);
  }
  CheckCall(reader->Finish(), info);
}

void Feed::Publish(const Picture& picture) {
  const std::scoped_lock lock(mutex_);
  newest_ = picture;
}

}  // namespace ablate::watch
