#include "client/sweep/cells.h"

#include <algorithm>
#include <format>
#include <map>

#include "ablate/variant_options.h"
#include "ablate/variants.h"
#include "client/sweep/options.h"
#include "common/study/submission.h"

namespace ablate::sweep {
namespace {

struct Arrangements {
  std::vector<Cell> distinct;  // With no variant named yet, but each with a layer for one.
  bool has_baseline = false;   // Whether a placement leaves every layer standard.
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
      arrangements.distinct.push_back(
          {.placement = placement.name, .standard_layers = first->first});
    }
  }
  return arrangements;
}

}  // namespace

bool Cell::ReadsFixedText() const {
  return VariantNamed(variant->mixer()).fixed_stream == FixedStream::kText;
}

ModelConfig Cell::Model(ModelConfig shape) const {
  MixerConfig mixer{.variant = std::string(variant->mixer()),
                    .options = OptionsAt(*variant, options, DeclaredOptions(variant->mixer())),
                    .python = {.source = variant->source}};
  for (int64_t layer = 0; layer < shape.layers(); ++layer) {
    if (!standard_layers[layer]) mixer.layers.push_back(layer);
  }
  PlaceMixer(shape, std::move(mixer));
  return shape;
}

std::string Cell::Label(GridPoint point) const {
  if (!ReadsFixedText()) {
    // One run serves every value of that axis, so it has none of its own.
    std::erase_if(point, [](const Setting* value) { return value->key == "data.fixed_text"; });
  }
  point.insert(point.end(), options.begin(), options.end());
  return GridLabel(point);
}

std::vector<Cell> CellsOf(const SweepFile& sweep, int64_t layers, Notes& notes) {
  static const VariantChoice standard{.name = std::string(kStandardVariant)};
  const Arrangements arrangements = Arrange(sweep.placements, layers, notes);
  std::vector<Cell> cells;
  if (sweep.baseline || arrangements.has_baseline ||
      std::ranges::count(sweep.variants, kStandardVariant, &VariantChoice::name) > 0) {
    cells.push_back({.variant = &standard,
                     .placement = std::string(kUniformPlacement),
                     .standard_layers = std::vector<bool>(layers, true)});
  }
  for (const VariantChoice& variant : sweep.variants) {
    if (variant.name == kStandardVariant) continue;
    const int64_t points = CountPoints(variant.option_axes, kMaxRunsInSweep);
    for (int64_t index = 0; index < points && std::ssize(cells) <= kMaxRunsInSweep; ++index) {
      for (Cell cell : arrangements.distinct) {
        cell.variant = &variant;
        cell.options = PointAt(variant.option_axes, index);
        cells.push_back(std::move(cell));
      }
    }
  }
  return cells;
}

}  // namespace ablate::sweep
