#include "server/coordinator/status_clerk.h"

#include <memory>
#include <utility>

#include "server/store/cells.h"
#include "server/store/store.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr size_t kMaxReasonBytes = 2000;
// gRPC receives 4 MiB at most.
constexpr size_t kMaxReplyBytes = 3 << 20;
// More than a run's tag and length take.
constexpr size_t kFramingBytes = 8;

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

v1::GetStatusResponse StatusClerk::Completed(StatusDraft& draft) {
  v1::GetStatusResponse status = std::move(draft.status);
  size_t bytes = status.ByteSizeLong();
  // One transaction for all the rows, where each would otherwise take and drop a file lock.
  const Database::Transaction reading(database_, Database::Access::kRead);
  Cells cells(database_);
  for (auto& [index, position, run] : draft.runs) {
    v1::SweepStatus& sweep = *status.mutable_sweeps(index);
    const std::optional<RunLabel> label = cells.LabelOf(sweep.name(), position, run.run());
    if (!label) continue;
    FillLabel(*label, run);
    run.set_stage(label->stage);
    run.set_tuned(label->tuned);
    if (label->placement == kSearchPlacement) run.set_layer_mixers(label->layer_mixers);
    if (run.attempts() > 0) {
      for (const auto& [metric, value] : LatestMetrics(database_, run.run())) {
        if (metric == "train_loss") run.set_train_loss(value);
        if (metric == "tokens_per_second") run.set_tokens_per_second(value);
      }
    }
    // A failed run has none if it has been queued again meanwhile.
    const std::string message = run.state() == "failed" ? MessageOf(database_, run.run()) : "";
    run.set_reason(Abridged(message.empty() ? run.reason() : message, kMaxReasonBytes));
    bytes += run.ByteSizeLong() + kFramingBytes;
    if (bytes > kMaxReplyBytes) break;
    *sweep.add_runs() = std::move(run);
  }
  return status;
}

}  // namespace ablate::server
