#include "server/coordinator/status_clerk.h"

#include <memory>
#include <utility>

#include "server/store/store.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr size_t kMaxReasonBytes = 2000;
// gRPC receives 4 MiB at most.
constexpr size_t kMaxReplyBytes = 3 << 20;
// More than the numbers and tags of a run's or a sweep's message take.
constexpr size_t kFixedBytes = 160;

size_t BytesOf(const RunStatus& run) {
  return kFixedBytes + run.label.variant.size() + run.label.placement.size() +
         run.label.grid.size() + run.worker.size() + run.reason.size();
}

Clock::time_point SettleEach(std::span<Batcher::Job> jobs) {
  for (const Batcher::Job& job : jobs) job.settle(nullptr);
  return Clock::now() + std::chrono::hours(1);
}

}  // namespace

StatusClerk::StatusClerk(const std::filesystem::path& file)
    : database_(file, Database::Access::kRead), batcher_(SettleEach) {}

void StatusClerk::Complete(StatusDraft draft, Reply reply) {
  const auto shared = std::make_shared<StatusDraft>(std::move(draft));
  batcher_.Post({.settle = [this, shared, reply = std::move(reply)](const auto& failure) {
    reply([&] {
      if (failure) std::rethrow_exception(failure);
      return Completed(*shared);
    });
  }});
}

Status StatusClerk::Completed(StatusDraft& draft) {
  Status status = std::move(draft.status);
  size_t bytes = 0;
  for (const SweepStatus& sweep : status.sweeps) bytes += kFixedBytes + sweep.name.size();
  // One transaction for all the rows, where each would otherwise take and drop a file lock.
  const Database::Transaction reading(database_, Database::Access::kRead);
  for (auto& [index, position, run] : draft.runs) {
    SweepStatus& sweep = status.sweeps[index];
    std::optional<RunLabel> label = LabelOf(database_, sweep.name, position, run.run);
    if (!label) continue;
    run.label = std::move(*label);
    if (run.attempts > 0) run.latest = LatestMetrics(database_, run.run);
    if (run.state == RunState::kFailed) {
      // It has none if it has been queued again meanwhile.
      std::string message = MessageOf(database_, run.run);
      if (!message.empty()) run.reason = std::move(message);
    }
    run.reason = Abridged(run.reason, kMaxReasonBytes);
    bytes += BytesOf(run);
    if (bytes > kMaxReplyBytes) break;
    sweep.runs.push_back(std::move(run));
  }
  return status;
}

}  // namespace ablate::server
