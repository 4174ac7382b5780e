#include "client/sweep/trials.h"

#include <algorithm>
#include <format>

#include "client/sweep/assignments.h"
#include "client/sweep/options.h"
#include "client/sweep/resolve.h"
#include "client/sweep/sweep_file.h"
#include "client/sweep/trial_list.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

constexpr int64_t kMaxTrialsOfVariant = 1000;

// Makes `typed` the only one under `variants`, unless it names a variant that only arms or a
// search have. It may be the name of one of the sweep's Python files. Returns its name.
std::string KeepOnlyVariant(const std::string& typed, std::vector<Entry>& entries) {
  const Location argument{std::make_shared<const std::string>("VARIANT")};
  std::string name = NameOfVariant(typed);
  const auto is_meant = [&](const Node& item) {
    if (NameOfVariant(item.text) != typed) return false;
    name = typed;
    return true;
  };
  Node list{.kind = Node::Kind::kList,
            .where = argument,
            .items = {{Node::Kind::kScalar, argument, typed}}};
  for (const Entry& entry : entries) {
    if (std::ranges::any_of(VariantsOfArm(entry), is_meant) ||
        (entry.key == kSearchVariantKey && is_meant(entry.value))) {
      list.items.clear();
    }
  }
  const auto listed = std::ranges::find(entries, "variants", &Entry::key);
  if (listed != entries.end()) {
    const Node& names = listed->value;
    for (const Node& item : names.is_list() ? names.items : ReadNames(names, "variants")) {
      if (!is_meant(item)) continue;
      list.items = {item};
      if (IsPythonPath(item.text)) break;
    }
    entries.erase(listed);
  }
  entries.push_back({"variants", argument, std::move(list)});
  return name;
}

// The settings over those of a small model, unless they name a preset or a folder.
Settings OverSmallModel(Settings settings, const Location& where) {
  if (settings.FindLast({"model.preset", kInitFromKey}) != nullptr) return settings;
  const Json sizes = {
      {"model.hidden", 64}, {"model.layers", 4}, {"model.heads", 2}, {"model.context", 64}};
  for (const auto& [key, size] : sizes.items()) {
    if (settings.Find(key) == nullptr) settings.Set({key, size, where});
  }
  return settings;
}

std::vector<Trial> ListTrials(const SweepFile& sweep, const std::string& variant, Notes& notes) {
  TrialList list(sweep.eval);
  int64_t count = 0;
  const auto add = [&](const Draft& draft) {
    for (const Part& part : draft.parts) {
      if (part.variant->name != variant || (part.is_standard() && draft.parts.size() > 1)) continue;
      if (++count > kMaxTrialsOfVariant) {
        sweep.where.Fail(std::format("more than {} models to check; narrow the grid with --set",
                                     WithCommas(kMaxTrialsOfVariant)));
      }
      list.Of(draft, part);
    }
  };
  const Axes axes = AxesOf(sweep.grid);
  for (int64_t index = 0; index < CountPoints(axes, kMaxTrialsOfVariant); ++index) {
    const GridPoint point = PointAt(axes, index);
    const Settings given = SettingsAt(sweep, point);
    const int64_t layers = ResolveModel(given.WithPreset(), sweep.where).layers();
    for (const Cell& cell : CellsOf(sweep, layers, notes)) {
      for (const Setting* tuned : TunedValuesOf(sweep, cell)) {
        if (IsAskedFor(sweep, tuned)) add(DraftOf(sweep, point, given, cell, tuned, notes));
      }
    }
  }
  if (count == 0) sweep.where.Fail("no placement leaves a layer for the variant");
  return list.trials();
}

}  // namespace

std::vector<Trial> TrialsOfVariant(const std::string& variant, const std::filesystem::path& file,
                                   const std::vector<std::string>& overrides,
                                   const std::vector<std::string>& options) {
  Notes notes([](std::string_view) {});  // They are about runs, and none is planned.
  std::vector<Entry> entries;
  if (!file.empty()) entries = ReadAssignments(file);
  Override(overrides, entries, notes);
  const std::string name = KeepOnlyVariant(variant, entries);
  std::vector<std::string> assignments = options;
  for (std::string& option : assignments)
    option.insert(0, std::format("{}{}.", kOptionsPrefix, name));
  Override(assignments, entries, notes);
  const std::filesystem::path origin = file.empty() ? "the model" : file;
  SweepFile sweep = ReadSweep(entries, origin, notes);
  const auto has_preset = [](const Axis& axis) {
    return axis.front().key == "model.preset" || axis.front().key == kInitFromKey;
  };
  if (file.empty() && std::ranges::none_of(sweep.grid, has_preset)) {
    sweep.settings = OverSmallModel(sweep.settings, sweep.where);
  }
  return ListTrials(sweep, name, notes);
}

}  // namespace ablate::sweep
