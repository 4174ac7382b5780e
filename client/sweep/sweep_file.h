#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/eval_section.h"
#include "client/sweep/notes.h"
#include "client/sweep/placement.h"
#include "client/sweep/seed_rule.h"
#include "client/sweep/settings.h"
#include "client/sweep/variant_choice.h"

namespace ablate::sweep {

// What a sweep file asks for. Each value is valid by itself. Variants, placements and seeds are
// never empty, and neither they nor the axes have repeats.
struct SweepFile {
  Location where;  // The file as a whole.
  std::string name;
  std::vector<VariantChoice> variants;
  std::vector<Placement> placements;
  std::vector<uint64_t> seeds;  // Ascending. If they are adaptive, all that a cell may get.
  std::optional<SeedSection> adaptive;
  bool baseline = true;
  int priority = 0;
  Settings settings;
  std::vector<Axis> grid;  // Without the axes over options, which their variants have.
  std::optional<EvalSection> eval;
};

// Both read the Python variants, but not the data, that the sweep names. They throw BadInput.
SweepFile ReadSweep(std::vector<Entry> entries, const std::filesystem::path& file, Notes& notes);
SweepFile ReadSweepFile(const std::filesystem::path& file,
                        const std::vector<std::string>& overrides, Notes& notes);

}  // namespace ablate::sweep
