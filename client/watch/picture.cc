#include "client/watch/picture.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/error.h"

namespace ablate::watch {
namespace {

// A message with the fields that have the same names in `from`.
template <typename Message>
Message Namesake(const google::protobuf::Message& from) {
  namespace util = google::protobuf::util;
  std::string json;
  Message to;
  if (!util::MessageToJsonString(from, &json).ok() ||
      !util::JsonStringToMessage(json, &to, {.ignore_unknown_fields = true}).ok()) {
    throw Error("the coordinator's picture cannot be read: " + json);
  }
  return to;
}

}  // namespace

Sweep::Sweep(v1::WatchedSweep watched)
    : grid(std::move(watched)), progress(Namesake<v1::SweepStatus>(grid.tally())) {
  progress.set_name(grid.name());
  for (const v1::LiveRun& live : grid.runs()) {
    v1::RunStatus& run = *progress.add_runs() = Namesake<v1::RunStatus>(live);
    run.set_state("running");
    run.set_attempts(live.attempt());
    if (live.evaluating()) run.set_reason("evaluating");
  }
  std::ranges::sort(*progress.mutable_runs(), {}, [](const v1::RunStatus& run) {
    return std::tuple(run.variant(), run.placement(), run.arm(), run.grid(), run.tuned(),
                      run.seed());
  });
  if (grid.why_waiting().empty()) return;
  v1::RunStatus& queued = *progress.add_runs();
  queued.set_state("queued");
  queued.set_reason(grid.why_waiting());
  queued.set_infeasible(grid.infeasible());
}

}  // namespace ablate::watch
