#include "client/sweep/sweep_file.h"

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>

#include "ablate/variants.h"
#include "client/sweep/assignments.h"
#include "client/sweep/file_keys.h"
#include "client/sweep/grid.h"
#include "client/sweep/ladder.h"
#include "client/sweep/options.h"
#include "client/sweep/scope.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"
#include "common/study/submission.h"

namespace ablate::sweep {
namespace {

constexpr size_t kMaxNameBytes = 200;

std::string ReadName(const Node& node) {
  std::string name(Trim(ReadText(node, "name")));
  if (name.size() > kMaxNameBytes) {
    FailExpected(node, "name", std::format("at most {} bytes long", kMaxNameBytes));
  }
  return name;
}

// With arms or a search, the list may be empty.
void ReadVariants(const std::vector<Entry>& entries, const PathFinder& paths, SweepFile& sweep,
                  Notes& notes) {
  const bool has_arms = std::ranges::any_of(entries, [](const Entry& entry) {
    return entry.key.starts_with(kArmsScope) || entry.key.starts_with(kSearchPrefix);
  });
  const auto list = std::ranges::find(entries, "variants", &Entry::key);
  if (list == entries.end() && !has_arms) {
    sweep.where.Fail(
        "variants is missing; `ablate variants` lists those that it can name. Or compare other "
        "designs with arms.");
  }
  const auto placements = std::ranges::find(entries, "placements", &Entry::key);
  if (list == entries.end() && placements != entries.end()) {
    placements->where.Fail(
        "placements are for variants, and there are none; an arm has its own, as in {variant: mlp, "
        "placement: even}");
  }
  if (list != entries.end() && !(has_arms && list->value.is_list() && list->value.items.empty())) {
    Repeats repeats(notes);
    for (const Node& item : ReadNames(list->value, "variants")) {
      const size_t index = AddVariant(item, paths, sweep.variants);
      repeats.IsNew("variant " + sweep.variants[index].name, item.where);
    }
  }
  sweep.listed = sweep.variants.size();
  // A file comes first, so that an arm may call it by its name.
  const auto searched = std::ranges::find(entries, kSearchVariantKey, &Entry::key);
  if (searched != entries.end() && IsPythonPath(searched->value.text)) {
    AddVariant(searched->value, paths, sweep.variants);
  }
  sweep.arms = ReadArms(entries, paths, sweep.variants);
  sweep.search = ReadSearchSection(entries, sweep.settings, paths, sweep.seeds, sweep.variants);
  for (const VariantChoice& variant : sweep.variants) {
    if (!variant.is_python() || std::ranges::count(Variants(), variant.name, &Variant::name) == 0)
      continue;
    notes.Add(std::format(
        "in this sweep {} means {}, and not the built-in variant; to have both, rename the file",
        variant.name, variant.file));
  }
}

// Null if an override of the list of variants has left it out.
VariantChoice* OwnerOfOption(const Entry& entry, const std::vector<Entry>& entries,
                             SweepFile& sweep, Notes& notes) {
  const std::string name = VariantOfOption(SplitScope(entry.key).name);
  const auto variant = std::ranges::find(sweep.variants, name, &VariantChoice::name);
  if (variant != sweep.variants.end()) return &*variant;
  const auto list = std::ranges::find(entries, "variants", &Entry::key);
  if (entry.where.line > 0 && list != entries.end() && list->where.line == 0) {
    notes.Add(std::format("{} leaves out {}, and so its options", list->where.Text(), Quote(name)));
    notes.LeaveOut(entry.value.where);
    return nullptr;
  }
  std::vector<std::string> names;
  for (const VariantChoice& each : sweep.variants) {
    if (name.starts_with(each.name + ".") && name != each.name + ".py") {
      entry.where.Fail("an option cannot be a map; give each of its keys an option of its own");
    }
    names.push_back(each.name);
  }
  entry.where.Fail("options are for the sweep's variants: " +
                   UnknownName("variant", name, Nearest(NameOfVariant(name), names), names));
}

std::vector<Placement> ReadPlacements(const Node& node, Notes& notes) {
  std::vector<Placement> placements;
  Repeats repeats(notes);
  for (const Node& item : ReadNames(node, "placements")) {
    const Placement placement = ReadPlacement(item);
    if (repeats.IsNew("placement " + placement.name, item.where)) placements.push_back(placement);
  }
  return placements;
}

std::vector<uint64_t> ReadSeeds(const Node& node, Notes& notes) {
  std::vector<uint64_t> seeds;
  if (!node.is_list()) {
    if (!node.is_scalar())
      FailExpected(node, "seeds", "a number of seeds, a list of them, or {min: 3, max: 12}");
    seeds.resize(ReadCount(node, "seeds (a count; for one seed write [7])", 1, kMaxRunsInSweep));
    std::iota(seeds.begin(), seeds.end(), 0);
    return seeds;
  }
  Repeats repeats(notes);
  for (const Node& item : ReadList(node, "seeds")) {
    const int64_t seed = ReadCount(item, "a seed", 0, INT64_MAX);
    if (repeats.IsNew(std::format("seed {}", seed), item.where)) seeds.push_back(seed);
  }
  std::ranges::sort(seeds);
  return seeds;
}

// Of an axis, or of a tuned key. `variant` is null unless the key is an option.
Axis ReadValues(const Entry& entry, const VariantChoice* variant, Notes& notes) {
  const std::string_view key = SplitScope(entry.key).name;
  Axis values;
  for (const Node& item : ReadList(entry.value, entry.key)) {
    values.push_back(variant != nullptr ? ReadOption(key, item, *variant) : ReadSetting(key, item));
  }
  DropRepeats(values, notes);
  return values;
}

void AddAxis(Axis axis, const Location& where, SweepFile& sweep, Notes& notes) {
  if (FindKey(axis.front().key)->decides_result) {
    sweep.grid.push_back(std::move(axis));
    return;
  }
  notes.Add(std::format(
      "{}: {} does not change a run's result, so it is no axis: every run takes its first value",
      where.Text(), axis.front().key));
  sweep.settings.Set(std::move(axis.front()));
}

std::string RoleOf(const ScopedKey& key) {
  if (key.in_arm()) return std::format("set by arm {}", key.arm());
  if (key.in_rung()) return "on the ladder";
  return key.scope == kGridScope ? "on the grid" : "tuned";
}

// An axis, tuning, an arm and `match` each decide a key over the sweep's own value, so two of them
// cannot have one key. Only an arm's option wins over an axis, which is for the other arms.
void RefuseRivals(const std::vector<Entry>& entries, const SweepFile& sweep) {
  for (const Entry& entry : entries) {
    const ScopedKey key = SplitScope(entry.key);
    if (key.scope.empty() || key.scope == kGridScope) continue;
    if (sweep.match && !key.in_rung() && key.name == "model.ffn") {
      entry.where.Fail(
          std::format("match: parameters (at {}) sets each arm's model.ffn; remove one of the two",
                      sweep.match->Text()));
    }
    for (const Entry& rival : entries) {
      const bool is_axis = rival.key.starts_with(kGridScope) ||
                           (rival.key.starts_with(kLadderScope) && !key.in_rung());
      if (!is_axis && !(key.in_arm() && rival.key.starts_with(kTuneScope))) continue;
      if (is_axis && key.in_arm() && key.name.starts_with(kOptionsPrefix)) continue;
      if (!Overlap(key.name, SplitScope(rival.key).name)) continue;
      entry.where.Fail(std::format("{} is both {} and {} (at {}); remove one of the two", key.name,
                                   RoleOf(key), RoleOf(SplitScope(rival.key)), rival.where.Text()));
    }
  }
}

// The keys that are neither an arm's nor an option, an axis or tuned. Returns a plain `seeds`.
const Node* ReadPlainKeys(const std::vector<Entry>& entries, SweepFile& sweep, Notes& notes) {
  const Node* seeds = nullptr;
  for (const Entry& entry : entries) {
    if (!SplitScope(entry.key).scope.empty() || entry.key.starts_with(kOptionsPrefix)) continue;
    if (entry.key == "name") {
      sweep.name = ReadName(entry.value);
    } else if (entry.key == "placements") {
      sweep.placements = ReadPlacements(entry.value, notes);
    } else if (entry.key == "seeds") {
      sweep.seeds = ReadSeeds(entry.value, notes);
      seeds = &entry.value;
    } else if (entry.key.starts_with(kEvalPrefix)) {
      ReadEvalKey(entry, sweep.eval ? *sweep.eval : sweep.eval.emplace());
    } else if (entry.key != "variants" && entry.key != kSearchVariantKey) {
      sweep.settings.Set(ReadSetting(entry.key, entry.value));
    }
  }
  const auto implied = [&](std::string text) {
    return Node{Node::Kind::kScalar, sweep.where, std::move(text)};
  };
  if (sweep.name.empty())
    sweep.name = ReadName(implied(std::filesystem::path(*sweep.where.origin).stem()));
  if (sweep.placements.empty()) {
    sweep.placements = {ReadPlacement(implied(std::string(kUniformPlacement)))};
  }
  const Settings& settings = sweep.settings;
  sweep.baseline = settings.ValueOrDefault("baseline");
  sweep.priority = settings.ValueOrDefault("priority");
  if (const Setting* against = settings.Find("against")) sweep.against = *against;
  if (settings.Get<std::string>("match") == "parameters")
    sweep.match = settings.Find("match")->where;
  return seeds;
}

}  // namespace

SweepFile ReadSweep(const std::vector<Entry>& entries, const std::filesystem::path& file,
                    Notes& notes) {
  SweepFile sweep{.where = {std::make_shared<const std::string>(file.string())}, .seeds = {0}};
  sweep.entries = entries;
  sweep.paths = PathFinder(file);
  sweep.settings.FindFoldersWith(sweep.paths);
  const Node* seeds = ReadPlainKeys(entries, sweep, notes);
  sweep.adaptive = ReadSeedSection(sweep.settings, seeds);
  if (sweep.adaptive) {
    sweep.seeds.resize(sweep.adaptive->rule.max);
    std::iota(sweep.seeds.begin(), sweep.seeds.end(), 0);
  }
  ReadVariants(entries, sweep.paths, sweep, notes);
  RefuseRivals(entries, sweep);

  bool names_tuned_key = false;
  Axis ladder;
  for (const Entry& entry : entries) {
    const ScopedKey key = SplitScope(entry.key);
    const bool is_option = key.name.starts_with(kOptionsPrefix);
    if (key.in_arm() || (key.scope.empty() && !is_option)) continue;
    if (key.scope == kTuneScope && std::exchange(names_tuned_key, true)) {
      entry.where.Fail(std::format("tune takes one key; put {} under grid, or in arms", key.name));
    }
    VariantChoice* variant = is_option ? OwnerOfOption(entry, entries, sweep, notes) : nullptr;
    if (is_option && variant == nullptr) continue;
    if (key.scope.empty()) {
      variant->options.push_back(ReadOption(key.name, entry.value, *variant));
    } else if (key.in_rung()) {
      AddToRung(entry,
                is_option ? ReadOption(key.name, entry.value, *variant)
                          : ReadSetting(key.name, entry.value),
                ladder);
    } else if (key.scope == kTuneScope) {
      sweep.tune = MakeTuneSection(ReadValues(entry, variant, notes),
                                   is_option ? LargestSize(key.name, *variant) : std::nullopt,
                                   entry.where, sweep.settings, sweep.seeds);
    } else if (is_option) {
      variant->option_axes.push_back(ReadValues(entry, variant, notes));
    } else {
      AddAxis(ReadValues(entry, nullptr, notes), entry.where, sweep, notes);
    }
  }
  if (!ladder.empty()) {
    FinishLadder(ladder, notes);
    sweep.grid.insert(sweep.grid.begin(), std::move(ladder));
  }
  if (const Setting* count = sweep.settings.Find("tune.seeds"); count && !names_tuned_key) {
    count->where.Fail("tune needs a key and its values, as in {train.lr: [1e-3, 3e-3, 1e-2]}");
  }
  return sweep;
}

SweepFile ReadSweepFile(const std::filesystem::path& file,
                        const std::vector<std::string>& overrides, Notes& notes) {
  std::vector<Entry> entries = ReadAssignments(file);
  Override(overrides, entries, notes);
  return ReadSweep(entries, file, notes);
}

}  // namespace ablate::sweep
