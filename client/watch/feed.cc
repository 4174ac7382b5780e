#include "client/watch/feed.h"

#include <utility>

#include "ablate/v1/monitor_service.grpc.pb.h"
#include "common/rpc/call.h"
#include "server/metrics/sweep_grid.h"
#include "server/store/folder.h"

namespace ablate::watch {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{500};

Picture LivePicture(const v1::WatchResponse& response) {
  return {.sweeps = {response.sweeps().begin(), response.sweeps().end()},
          .workers = std::vector(response.workers().begin(), response.workers().end()),
          .trouble = response.write_failure(),
          .notices = {response.notices().begin(), response.notices().end()}};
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
          const MutexLock lock(mutex_);
          failure_ = std::current_exception();
        }
      }) {}

std::optional<Picture> Feed::Take() {
  const MutexLock lock(mutex_);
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
    Rest(kRetryInterval, stop);
  }
}

void Feed::Stream(const std::stop_token& stop) {
  const std::filesystem::path file = ConnectFileOf(source_);
  // `ablate run` removes the file as it ends, and writes it again when it resumes.
  if (last_live_ && !std::filesystem::exists(file)) throw Unreachable("the connect file is gone");
  v1::WatchRequest request;
  request.set_sweep(sweep_);
  if (!link_) link_.emplace(file);
  link_->Use([&](const Route& route) {
    Call<v1::MonitorService::Stub> call(route, std::nullopt, stop);
    const auto reader = call.stub().Watch(call.context(), request);
    for (v1::WatchResponse response; reader->Read(&response);) {
      last_live_ = LivePicture(response);
      Publish(*last_live_);
    }
    call.Check(reader->Finish());
  });
}

void Feed::Publish(const Picture& picture) {
  const MutexLock lock(mutex_);
  newest_ = picture;
}

}  // namespace ablate::watch
