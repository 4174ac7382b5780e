#include "client/sweep/cells.h"

#include <algorithm>
#include <format>
#include <map>
#include <span>

#include "ablate/variant_options.h"
#include "ablate/variants.h"
#include "client/sweep/options.h"
#include "client/sweep/resolve.h"
#include "common/base/text/spelling.h"
#include "common/study/submission.h"

namespace ablate::sweep {
namespace {

const VariantChoice* StandardChoice() {
  static const VariantChoice standard{.name = std::string(kStandardVariant)};
  return &standard;
}

struct Arrangements {
  std::vector<const Placement*> distinct;  // Each leaves a layer for a variant.
  bool has_baseline = false;               // Whether a placement leaves every layer standard.
};

Arrangements Arrange(const std::vector<Placement>& placements, int64_t layers, Notes& notes) {
  Arrangements arrangements;
  std::map<std::vector<bool>, const Placement*> by_layers;
  for (const Placement& placement : placements) {
    const auto note = [&](const std::string& remark) {
      notes.Add(
          std::format("with model.layers {}, placement {} {}", layers, placement.name, remark));
    };
    std::vector<bool> standard = StandardLayers(placement, layers);
    const int64_t kept = std::count(standard.begin(), standard.end(), true);
    const auto [first, is_new] = by_layers.emplace(std::move(standard), &placement);
    if (kept == layers) {
      note("leaves every layer standard, so it is the baseline");
      arrangements.has_baseline = true;
    } else if (!is_new) {
      note(std::format("gives the same layers as {}, so they are one run, shown as {}",
                       first->second->name, first->second->name));
    } else {
      if (kept == 0 && placement.name != kUniformPlacement) note("keeps no standard layer");
      arrangements.distinct.push_back(&placement);
    }
  }
  return arrangements;
}

// Adds each of the cells at each choice of options. They have the same variants.
void AddAtEachOption(const std::vector<Cell>& alike, std::vector<Cell>& cells) {
  if (alike.empty()) return;
  const Cell& first = alike.front();
  Axes axes;
  for (const VariantChoice* variant : first.pattern) {
    for (const Axis& axis : variant->option_axes) {
      const bool is_set = first.named && std::ranges::count(first.named->options, axis.front().key,
                                                            &Setting::key) > 0;
      if (!is_set && std::ranges::count(axes, &axis) == 0) axes.push_back(&axis);
    }
  }
  const int64_t points = CountPoints(axes, kMaxRunsInSweep);
  for (int64_t index = 0; index < points && std::ssize(cells) <= kMaxRunsInSweep; ++index) {
    for (const Cell& cell : alike) cells.emplace_back(cell).options = PointAt(axes, index);
  }
}

// In the order of their first layers, and as yet without options.
std::vector<Part> PartsOf(const Cell& cell, int64_t layers, Notes& notes) {
  if (layers % std::ssize(cell.pattern) != 0) {
    cell.named->pattern_where.Fail(std::format(
        "the pattern of arm {} has {} layers, which do not divide model.layers ({}); change the "
        "depth, or write out every layer",
        cell.named->name, cell.pattern.size(), layers));
  }
  std::vector<bool> standard(layers);
  if (cell.placement != nullptr) {
    standard = StandardLayers(*cell.placement, layers);
    if (layers % cell.placement->period != 0) {
      notes.Add(
          std::format("with model.layers {}, placement {} stops partway through its {} layers",
                      layers, cell.placement->name, cell.placement->period));
    }
  }
  std::vector<Part> parts;
  for (int64_t layer = 0; layer < layers; ++layer) {
    const VariantChoice* variant = cell.pattern[layer % std::ssize(cell.pattern)];
    if (standard[layer] || variant->name == kStandardVariant) variant = StandardChoice();
    auto part = std::ranges::find(parts, variant, &Part::variant);
    if (part == parts.end()) {
      part = parts.insert(
          part, {variant, {.variant = std::string(variant->mixer()), .python = {variant->source}}});
    }
    part->mixer.layers.push_back(layer);
  }
  return parts;
}

// The axes that make a difference to the cell. One run serves every value of the others.
std::string LabelOf(GridPoint point, const Settings& given, const Cell& cell, const Draft& draft) {
  const auto decays = [](const Settings& settings) {
    return settings.Get<std::string>("train.schedule") == "wsd";
  };
  const auto rotates = [](const Settings& settings) {
    return settings.Get<std::string>("model.positions") != "none";
  };
  std::erase_if(point, [&](const Setting* value) {
    return (value->key == "data.fixed_text" && !draft.ReadsFixedText()) ||
           (value->key == "train.decay" && !decays(given) && !decays(draft.settings)) ||
           (value->key == "model.rope_theta" && !rotates(given) && !rotates(draft.settings));
  });
  point.insert(point.end(), cell.options.begin(), cell.options.end());
  return GridLabel(point);
}

void NoteSizesOverPreset(const Arm& arm, const Settings& given, Notes& notes) {
  const auto sets = [&](std::string_view key) {
    return std::ranges::count(arm.settings, key, &Setting::key) > 0;
  };
  if (!sets("model.preset")) return;
  for (const std::string_view key : {"model.hidden", "model.ffn", "model.layers", "model.heads"}) {
    if (given.Find(key) == nullptr || sets(key)) continue;
    notes.Add(std::format("the sweep's {} wins over the preset of arm {}", key, arm.name));
  }
}

}  // namespace

Cell BaselineCell() { return {.pattern = {StandardChoice()}}; }

std::vector<Cell> CellsOf(const SweepFile& sweep, int64_t layers, Notes& notes) {
  const Arrangements arrangements =
      sweep.listed > 0 ? Arrange(sweep.placements, layers, notes) : Arrangements();
  const std::span<const VariantChoice> listed(sweep.variants.data(), sweep.listed);
  std::vector<Cell> cells;
  if (sweep.baseline || arrangements.has_baseline ||
      std::ranges::count(listed, kStandardVariant, &VariantChoice::name) > 0) {
    cells.push_back(BaselineCell());
  }
  for (const VariantChoice& variant : listed) {
    if (variant.name == kStandardVariant) continue;
    std::vector<Cell> placed;
    placed.reserve(arrangements.distinct.size());
    for (const Placement* placement : arrangements.distinct) {
      placed.push_back({.pattern = {&variant}, .placement = placement});
    }
    AddAtEachOption(placed, cells);
  }
  for (const Arm& arm : sweep.arms) {
    Cell cell{.named = &arm, .placement = arm.placement ? &*arm.placement : nullptr};
    for (const size_t index : arm.pattern) cell.pattern.push_back(&sweep.variants[index]);
    if (cell.pattern.empty()) cell.pattern = {StandardChoice()};
    AddAtEachOption({cell}, cells);
  }
  if (const std::optional<SearchSection>& search = sweep.search) {
    AddAtEachOption(
        {{.pattern = {&sweep.variants[search->variant]}, .placement = &search->placement}}, cells);
  }
  return cells;
}

Settings SettingsAt(const SweepFile& sweep, const GridPoint& point) {
  Settings given = sweep.settings;
  for (const Setting* value : point) {
    given.Set(*value);
    for (const Setting& part : value->parts) given.Set(part);
  }
  if (sweep.tune) given.Set(sweep.tune->values[sweep.tune->tuning.first]);
  return given;
}

bool Draft::ReadsFixedText() const {
  return std::ranges::any_of(parts, [](const Part& part) {
    return VariantNamed(part.mixer.variant).fixed_stream == FixedStream::kText;
  });
}

Draft DraftOf(const SweepFile& sweep, const GridPoint& point, const Settings& given,
              const Cell& cell, const Setting* tuned, Notes& notes) {
  Settings changed = given;
  GridPoint options = cell.options;
  for (const Setting* value : point) {
    for (const Setting& part : value->parts) options.push_back(&part);
  }
  if (cell.named != nullptr) {
    for (const Setting& setting : cell.named->settings) changed.Set(setting);
    for (const Setting& option : cell.named->options) options.push_back(&option);
    NoteSizesOverPreset(*cell.named, given, notes);
  }
  if (tuned != nullptr) {
    changed.Set(*tuned);
    options.push_back(tuned);
  }
  Draft draft{.settings = changed.WithPreset()};
  draft.shape = ResolveModel(draft.settings, sweep.where);
  draft.parts = PartsOf(cell, draft.shape.layers(), notes);
  std::vector<std::string> names;
  for (Part& part : draft.parts) {
    part.mixer.options =
        OptionsAt(*part.variant, options, OptionsOf(part.mixer.variant, draft.shape));
    if (!part.is_standard()) names.push_back(part.variant->name);
  }
  if (names.empty() && cell.named != nullptr && cell.placement != nullptr) {
    notes.Add(
        std::format("with model.layers {}, the placement of arm {} leaves every layer standard",
                    draft.shape.layers(), cell.named->name));
  }
  draft.variant = names.empty() ? kStandardVariant : Join(names, "+");
  draft.placement = kUniformPlacement;
  if (!names.empty() && cell.placement != nullptr) draft.placement = cell.placement->name;
  if (draft.parts.size() > 1 && cell.placement == nullptr) draft.placement = "pattern";
  draft.grid = LabelOf(point, given, cell, draft);
  return draft;
}

std::vector<const Setting*> TunedValuesOf(const SweepFile& sweep, const Cell& cell) {
  if (!sweep.tune) return {nullptr};
  const std::string& key = sweep.tune->tuning.key;
  if (key.starts_with(kOptionsPrefix) &&
      std::ranges::count(cell.pattern, VariantOfOption(key), &VariantChoice::name) == 0) {
    return {nullptr};
  }
  std::vector<const Setting*> values;
  values.reserve(sweep.tune->values.size());
  for (const Setting& value : sweep.tune->values) values.push_back(&value);
  return values;
}

bool IsAskedFor(const SweepFile& sweep, const Setting* tuned) {
  return tuned == nullptr || (tuned >= &sweep.tune->values[sweep.tune->tuning.first] &&
                              tuned <= &sweep.tune->values[sweep.tune->tuning.last]);
}

}  // namespace ablate::sweep
