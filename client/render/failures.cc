#include "client/render/failures.h"

#include <format>

#include "ablate/v1/sweep_service.pb.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "common/rpc/status.h"

namespace ablate {
namespace {

constexpr int64_t kFailuresShown = 5;

// A log's lines are set in, so that none of them passes for ablate's own.
std::string DescribeFailure(const v1::RunStatus& run) {
  std::string text = std::format("Run {} ({}) failed: ", run.run(), Printable(RunLabel(run)));
  const std::string reason = run.reason().substr(0, run.reason().find_last_not_of('\n') + 1);
  for (const char c : Printable(reason, "\n")) text.append(1, c).append(c == '\n' ? "    " : "");
  return text;
}

}  // namespace

std::string DescribeFailures(const v1::SweepStatus& sweep) {
  std::string text;
  int64_t shown = 0;
  for (const v1::RunStatus& run : sweep.runs()) {
    if (run.state() != "failed" || shown == kFailuresShown) continue;
    text += DescribeFailure(run) + '\n';
    ++shown;
  }
  if (shown == 0) return "";
  if (const int64_t others = RunsIn(sweep, "failed") - shown; others > 0) {
    text += std::format("{} more failed. ", others);
  }
  return text + "`ablate logs RUN` shows all that a run printed.";
}

}  // namespace ablate
