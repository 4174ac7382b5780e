#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/arms.h"
#include "client/sweep/eval_section.h"
#include "client/sweep/notes.h"
#include "client/sweep/placement.h"
#include "client/sweep/search_section.h"
#include "client/sweep/seed_rule.h"
#include "client/sweep/settings.h"
#include "client/sweep/tune_section.h"
#include "client/sweep/variant_choice.h"

namespace ablate::sweep {

// What a sweep file asks for. Each value is valid by itself. Placements and seeds are never empty,
// and no list has repeats.
struct SweepFile {
  Location where;  // The file as a whole.
  std::string name;
  std::vector<VariantChoice> variants;  // Those under `variants`, and then the others.
  size_t listed = 0;                    // The number of the former.
  std::vector<Placement> placements;
  std::vector<Arm> arms;
  std::optional<Setting> against;  // As typed, since only the cells can confirm it.
  std::optional<TuneSection> tune;
  std::optional<SearchSection> search;
  std::optional<Location> match;  // Of `match: parameters`.
  std::vector<uint64_t> seeds;    // Ascending. If they are adaptive, all that a cell may get.
  std::optional<SeedSection> adaptive;
  bool baseline = true;
  int priority = 0;
  Settings settings;
  std::vector<Axis> grid;  // Without the axes over options, which their variants have.
  std::optional<EvalSection> eval;
  std::vector<Entry> entries;  // What it was read from.
  PathFinder paths;            // For all of its paths, so that a bundle knows them.
};

// Both read the Python variants, but not the data, that the sweep names. They throw BadInput.
SweepFile ReadSweep(const std::vector<Entry>& entries, const std::filesystem::path& file,
                    Notes& notes);
SweepFile ReadSweepFile(const std::filesystem::path& file,
                        const std::vector<std::string>& overrides, Notes& notes);

}  // namespace ablate::sweep
