#include "server/scheduler/model.h"

#include <algorithm>
#include <array>
#include <format>

#include "common/base/error.h"

namespace ablate::server {
namespace {

// In the order of RunState.
constexpr std::array<std::string_view, 7> kStateNames = {
    "queued", "running", "paused", "succeeded", "diverged", "failed", "cancelled"};
// In the order of WorkerState.
constexpr std::array<std::string_view, 4> kWorkerStateNames = {"ready", "draining", "drained",
                                                               "set_aside"};

}  // namespace

std::string_view StateName(RunState state) { return kStateNames.at(static_cast<size_t>(state)); }

std::string_view StateName(WorkerState state) {
  return kWorkerStateNames.at(static_cast<size_t>(state));
}

std::vector<int> Offer::SlotsOf(int site) const {
  std::vector<int> found;
  for (int slot = site; slot < slots; slot += sites()) found.push_back(slot);
  return found;
}

std::string Offer::NameOfSite(int site) const {
  if (site >= std::ssize(gpus)) return std::format("slot {}", site);
  const std::vector<int> own = SlotsOf(site);
  std::string list;
  for (const int slot : own) list += std::format("{}{}", list.empty() ? "" : ", ", slot);
  return std::format("GPU {} (slot{} {})", gpus[site], own.size() > 1 ? "s" : "", list);
}

int64_t SlotsHeld(const std::vector<Rank>& ranks) {
  int64_t slots = 0;
  for (const Rank& rank : ranks) slots += rank.outcome ? 0 : std::ssize(rank.slots);
  return slots;
}

bool Fulfils(const Run& run, const Suite& wanted) {
  return run.state == RunState::kDiverged || (run.has_result() && run.evaluated.HasAll(wanted));
}

// The view `runs` follows the same rule.
RunState StateFor(const Run& run, const Suite& wanted) {
  if (!run.has_result() || run.state == RunState::kDiverged) return run.state;
  if (run.evaluated.HasAll(wanted)) return RunState::kSucceeded;
  // Only a cancelled sweep can want more of a run that has nothing left to do.
  return run.state == RunState::kSucceeded ? RunState::kCancelled : run.state;
}

RunState StateNamed(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) throw Error("unknown run state " + std::string(name));
  return static_cast<RunState>(found - kStateNames.begin());
}

}  // namespace ablate::server
