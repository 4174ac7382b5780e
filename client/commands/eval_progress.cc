#include "client/commands/eval_progress.h"

#include <format>

#include "client/render/note.h"
#include "client/render/text.h"
#include "common/base/error.h"

namespace ablate {
namespace {

constexpr std::chrono::seconds kLogInterval{30};

}  // namespace

std::string EvalProgress::Subject() const {
  if (finished_ == evaluations_.size()) throw Error("the engine reports on a task too many");
  const Evaluation& evaluation = evaluations_[finished_];
  return evaluation.task + ": " + Counted(std::ssize(evaluation.rows), "row");
}

void EvalProgress::Advance(double share) {
  const std::string line = std::format("{}, {:.0f}% (task {} of {})", Subject(), 100 * share,
                                       finished_ + 1, evaluations_.size());
  if (TerminalSize()) {
    ShowLiveLines({line});
  } else if (Clock::now() - noted_ >= kLogInterval) {
    Note(line);
    noted_ = Clock::now();
  }
}

void EvalProgress::FinishTask(double seconds) {
  Note(std::format("{} in {:.2f} s", Subject(), seconds));
  noted_ = Clock::now();
  ++finished_;
}

}  // namespace ablate
