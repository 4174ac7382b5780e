#include "client/sweep/sweep_file.h"

#include <algorithm>
#include <format>
#include <numeric>

#include "ablate/variant_options.h"
#include "client/sweep/assignments.h"
#include "client/sweep/file_keys.h"
#include "client/sweep/grid.h"
#include "client/sweep/options.h"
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

std::vector<VariantChoice> ReadVariants(const Node& node, const PathFinder& paths, Notes& notes) {
  std::vector<VariantChoice> variants;
  Repeats repeats(notes);
  for (const Node& item : ReadNames(node, "variants")) {
    VariantChoice variant = ReadVariant(item, paths);
    const auto namesake = std::ranges::find(variants, variant.name, &VariantChoice::name);
    std::error_code ignored;
    if (namesake != variants.end() && variant.is_python() &&
        !std::filesystem::equivalent(namesake->file, variant.file, ignored)) {
      item.where.Fail(std::format("{} and {} would both be shown as {}; rename one of them",
                                  namesake->file, variant.file, variant.name));
    }
    if (repeats.IsNew("variant " + variant.name, item.where))
      variants.push_back(std::move(variant));
  }
  return variants;
}

// `variants_where` is the place of the list of variants.
void ReadOptionKey(const Entry& entry, const Location& variants_where, SweepFile& sweep,
                   Notes& notes) {
  const std::string name = VariantOfOption(entry.key);
  const auto variant = std::ranges::find(sweep.variants, name, &VariantChoice::name);
  if (variant != sweep.variants.end()) {
    AddOption(entry, DeclaredOptions(variant->mixer()), *variant);
    return;
  }
  if (entry.where.line > 0 && variants_where.line == 0) {
    notes.Add(
        std::format("{} leaves out {}, and so its options", variants_where.Text(), Quote(name)));
    return;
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

void AddAxis(const Entry& entry, SweepFile& sweep, Notes& notes) {
  const std::string key = entry.key.substr(kGridPrefix.size());
  Axis axis;
  for (const Node& item : ReadList(entry.value, entry.key)) axis.push_back(ReadSetting(key, item));
  if (FindKey(key)->decides_result) {
    sweep.grid.push_back(std::move(axis));
    return;
  }
  notes.Add(std::format(
      "{}: {} does not change a run's result, so it is no axis: every run takes its first value",
      entry.where.Text(), key));
  sweep.settings.Set(std::move(axis.front()));
}

}  // namespace

SweepFile ReadSweep(std::vector<Entry> entries, const std::filesystem::path& file, Notes& notes) {
  // The grid goes over the settings, wherever it is written.
  std::ranges::stable_partition(entries, [](const Entry& entry) { return !InGrid(entry); });

  SweepFile sweep{.where = {std::make_shared<const std::string>(file.string())}, .seeds = {0}};
  std::vector<const Entry*> options;
  Location variants_where;
  const Node* seeds = nullptr;
  for (const Entry& entry : entries) {
    if (entry.key == "name") {
      sweep.name = ReadName(entry.value);
    } else if (entry.key == "variants") {
      sweep.variants = ReadVariants(entry.value, PathFinder(file), notes);
      variants_where = entry.where;
    } else if (entry.key == "placements") {
      sweep.placements = ReadPlacements(entry.value, notes);
    } else if (entry.key == "seeds") {
      sweep.seeds = ReadSeeds(entry.value, notes);
      seeds = &entry.value;
    } else if (entry.key.starts_with(kEvalPrefix)) {
      ReadEvalKey(entry, sweep.eval ? *sweep.eval : sweep.eval.emplace());
    } else if (entry.key.starts_with(kOptionsPrefix) || entry.key.starts_with("grid.options.")) {
      options.push_back(&entry);
    } else if (InGrid(entry)) {
      AddAxis(entry, sweep, notes);
    } else {
      sweep.settings.Set(ReadSetting(entry.key, entry.value));
    }
  }

  sweep.baseline = sweep.settings.Get<bool>("baseline").value_or(true);
  sweep.priority = sweep.settings.Get<int>("priority").value_or(0);
  const auto implied = [&](std::string text) {
    return Node{Node::Kind::kScalar, sweep.where, std::move(text)};
  };
  if (sweep.name.empty()) sweep.name = ReadName(implied(file.stem()));
  if (sweep.placements.empty()) {
    sweep.placements = {ReadPlacement(implied(std::string(kUniformPlacement)))};
  }
  if (sweep.variants.empty()) {
    sweep.where.Fail("variants is missing; `ablate variants` lists those that it can name");
  }
  for (const Entry* option : options) ReadOptionKey(*option, variants_where, sweep, notes);
  DropRepeats(sweep.grid, notes);
  for (VariantChoice& variant : sweep.variants) DropRepeats(variant.option_axes, notes);
  sweep.adaptive = ReadSeedSection(sweep.settings, seeds);
  if (sweep.adaptive) {
    sweep.seeds.resize(sweep.adaptive->rule.max);
    std::iota(sweep.seeds.begin(), sweep.seeds.end(), 0);
  }
  return sweep;
}

SweepFile ReadSweepFile(const std::filesystem::path& file,
                        const std::vector<std::string>& overrides, Notes& notes) {
  std::vector<Entry> entries = ReadAssignments(file);
  Override(overrides, entries, notes);
  return ReadSweep(std::move(entries), file, notes);
}

}  // namespace ablate::sweep
