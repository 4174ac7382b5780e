#include "client/sweep/ladder.h"

#include <format>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "client/sweep/file_keys.h"
#include "client/sweep/grid.h"
#include "client/sweep/scope.h"
#include "common/study/statistics/trends.h"

namespace ablate::sweep {
namespace {

// The rung's value without the variants' options.
Json SharedByAllArms(const Setting& rung) {
  Json shared = rung.value;
  for (const Setting& part : rung.parts) {
    if (!InSettings(part.key)) shared.erase(part.key);
  }
  return shared;
}

}  // namespace

void AddToRung(const Entry& entry, Setting part, Axis& ladder) {
  const size_t number = SplitScope(entry.key).rung();
  if (ladder.size() < number) {
    ladder.resize(number, {std::string(kLadderKey), Json::object(), entry.where});
  }
  Setting& rung = ladder[number - 1];
  if (rung.parts.empty()) rung.where = entry.where;
  if (!InSettings(part.key) || FindKey(part.key)->decides_result) rung.value[part.key] = part.value;
  rung.parts.push_back(std::move(part));
}

void FinishLadder(Axis& ladder, Notes& notes) {
  std::map<std::string, size_t> first_of_kind;
  for (size_t i = 0; i < ladder.size(); ++i) {
    const Json shared = SharedByAllArms(ladder[i]);
    if (shared.empty()) {
      ladder[i].where.Fail(std::format(
          "rung {} of the ladder sets nothing that changes the baseline; give it a key of model, "
          "train or data",
          i + 1));
    }
    const size_t first = first_of_kind.try_emplace(DumpJson(shared), i).first->second;
    if (ladder[first].value == ladder[i].value) continue;
    ladder[i].where.Fail(std::format(
        "rungs {} and {} of the ladder differ only in options, and so have one baseline; put those "
        "under grid",
        first + 1, i + 1));
  }
  DropRepeats(ladder, notes);
  if (std::ssize(ladder) >= kFewestRungs) return;
  notes.Add(
      std::format("a trend needs {} rungs, and the ladder has {}", kFewestRungs, ladder.size()));
}

}  // namespace ablate::sweep
