#include "client/sweep/trials.h"

#include <algorithm>
#include <format>

#include "client/sweep/assignments.h"
#include "client/sweep/resolve.h"
#include "client/sweep/sweep_file.h"
#include "client/sweep/trial_list.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

constexpr int64_t kMaxTrialsOfVariant = 1000;

// Makes `typed` the only variant. It may be the name of one of the sweep's Python files.
void KeepOnlyVariant(const std::string& typed, std::vector<Entry>& entries) {
  const Location argument{std::make_shared<const std::string>("VARIANT")};
  Node variant{Node::Kind::kScalar, argument, typed};
  const auto listed = std::ranges::find(entries, "variants", &Entry::key);
  if (listed != entries.end()) {
    for (const Node& item : ReadNames(listed->value, "variants")) {
      if (NameOfVariant(item.text) == typed) variant = item;
    }
    entries.erase(listed);
  }
  entries.push_back(
      {"variants", argument, {.kind = Node::Kind::kList, .where = argument, .items = {variant}}});
}

// The settings over those of a small model, unless they name a preset.
Settings OverSmallModel(Settings settings, const Location& where) {
  if (settings.Find("model.preset") != nullptr) return settings;
  const Json sizes = {
      {"model.hidden", 64}, {"model.layers", 4}, {"model.heads", 2}, {"model.context", 64}};
  for (const auto& [key, size] : sizes.items()) {
    if (settings.Find(key) == nullptr) settings.Set({key, size, where});
  }
  return settings;
}

std::vector<Trial> ListTrials(const SweepFile& sweep, bool has_file, Notes& notes) {
  TrialList list(sweep.eval);
  const int64_t points = CountPoints(sweep.grid, kMaxTrialsOfVariant);
  int64_t count = 0;
  for (int64_t index = 0; index < points; ++index) {
    const GridPoint point = PointAt(sweep.grid, index);
    Settings given = sweep.settings;
    for (const Setting* value : point) given.Set(*value);
    const Settings settings = (has_file ? given : OverSmallModel(given, sweep.where)).WithPreset();
    const ModelConfig shape = ResolveModel(settings, sweep.where);
    for (const Cell& cell : CellsOf(sweep, shape.layers(), notes)) {
      if (cell.variant->name != sweep.variants.front().name) continue;
      if (++count > kMaxTrialsOfVariant) {
        sweep.where.Fail(std::format("more than {} models to check; narrow the grid with --set",
                                     WithCommas(kMaxTrialsOfVariant)));
      }
      list.Add(cell, point, shape,
               settings.Get<std::string>("train.precision").value_or(Recipe().precision),
               settings.Get<std::string>("resources.device").value_or(Execution().device));
    }
  }
  if (count == 0) sweep.where.Fail("no placement leaves a layer for the variant");
  return list.trials();
}

}  // namespace

std::vector<Trial> TrialsOfVariant(const std::string& variant, const std::filesystem::path& file,
                                   const std::vector<std::string>& overrides) {
  Notes notes([](std::string_view) {});  // They are about runs, and none is planned.
  std::vector<Entry> entries;
  if (!file.empty()) entries = ReadAssignments(file);
  Override(overrides, entries, notes);
  KeepOnlyVariant(variant, entries);
  const std::filesystem::path origin = file.empty() ? "the model" : file;
  return ListTrials(ReadSweep(std::move(entries), origin, notes), !file.empty(), notes);
}

}  // namespace ablate::sweep
