#include "client/sweep/tune_section.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "client/sweep/file_keys.h"
#include "common/study/procedures/procedure.h"

namespace ablate::sweep {

TuneSection MakeTuneSection(const Axis& listed, std::optional<int64_t> largest_size,
                            const Location& where, const Settings& settings,
                            const std::vector<uint64_t>& verdict_seeds) {
  // Far from the seeds that a sweep may add later, so that its choices stay as they were.
  constexpr uint64_t kFirstSeed = 1'000'000;

  const std::string key = listed.front().key;
  const FileKey* row = FindKey(key);  // An option has none.
  if (row != nullptr && !row->decides_result) {
    where.Fail(std::format("{} does not change a run's result, so it cannot be tuned", key));
  }
  if (key == "model.layers") {
    where.Fail(
        "model.layers changes what an arm's layers are, so it cannot be tuned; put it under grid");
  }
  std::vector<double> numbers;
  for (const Setting& setting : listed) {
    if (!setting.value.is_number() || setting.value <= 0) {
      setting.where.Fail(std::format(
          "tuning goes outward by ratios, so it takes numbers above 0, unlike {} {}; put other "
          "values under grid, or in arms",
          key, DumpJson(setting.value)));
    }
    numbers.push_back(setting.value.get<double>());
  }

  const bool whole = std::ranges::all_of(listed, &Json::is_number_integer, &Setting::value);
  TuneSection section{.tuning = where.Blame([&] {
    return TuningOf(key, numbers, whole, [&](double value) {
      return row != nullptr
                 ? row->range.Contains(value)
                 : !whole || value <= static_cast<double>(largest_size.value_or(INT32_MAX));
    });
  })};
  for (const double value : section.tuning.values) {
    const auto given = std::ranges::find(numbers, value);
    section.values.push_back(
        given != numbers.end()
            ? listed[given - numbers.begin()]
            : Setting{key, whole ? Json(std::llround(value)) : Json(value), where});
  }
  const int count = settings.ValueOrDefault("tune.seeds");
  for (uint64_t seed = kFirstSeed; std::ssize(section.seeds) < count; ++seed) {
    if (!std::ranges::binary_search(verdict_seeds, seed)) section.seeds.push_back(seed);
  }
  return section;
}

}  // namespace ablate::sweep
