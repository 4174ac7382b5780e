#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "client/sweep/settings.h"
#include "common/study/submission.h"

// Each arm at its own best value, as in `tune: {train.lr: [1e-3, 3e-3, 1e-2]}`.
namespace ablate::sweep {

struct TuneSection {
  Tuning tuning;
  Axis values;                  // A setting for each of the tuning's values.
  std::vector<uint64_t> seeds;  // None of them is a seed of the verdicts.
};

// From the values as listed, at `where`, and the setting of tune.seeds. `largest_size` bounds an
// option. Throws BadInput.
TuneSection MakeTuneSection(const Axis& listed, std::optional<int64_t> largest_size,
                            const Location& where, const Settings& settings,
                            const std::vector<uint64_t>& verdict_seeds);

}  // namespace ablate::sweep
