#include "client/sweep/seed_rule.h"

#include <algorithm>
#include <format>

#include "client/sweep/file_keys.h"
#include "common/base/text/spelling.h"
#include "common/study/procedures/procedure.h"

namespace ablate::sweep {

std::optional<SeedSection> ReadSeedSection(const Settings& settings, const Node* plain) {
  const Setting* last =
      settings.FindLast({"seeds.min", "seeds.max", "seeds.margin", "seeds.metric"});
  if (last == nullptr) return std::nullopt;
  if (plain != nullptr && plain->is_list()) {
    last->where.Fail(
        std::format("adaptive seeds count from 0, so {} does not go with the list of seeds at {}",
                    last->key, plain->where.Text()));
  }
  if (settings.Find("seeds.max") == nullptr) {
    last->where.Fail("seeds.max is missing; adaptive seeds need it, as in {min: 3, max: 12}");
  }
  SeedRule rule{.min = settings.ValueOrDefault("seeds.min"),
                .max = *settings.Get<int>("seeds.max"),
                .margin = settings.ValueOrDefault("seeds.margin")};
  if (plain && !settings.Find("seeds.min")) ReadSetting("seeds.min", *plain).value.get_to(rule.min);
  last->where.Blame([&] { Validate(rule); });  // Without the metric, which planning sets.
  return SeedSection{rule, last->where};
}

void CheckMetric(const Setting& setting, const std::vector<std::string>& task_metrics) {
  std::vector<std::string> known = {"val_loss", "train_loss"};
  known.insert(known.end(), task_metrics.begin(), task_metrics.end());
  const auto metric = setting.value.get<std::string>();
  if (std::ranges::count(known, metric) > 0) return;
  setting.where.Fail(std::format(
      "{}\nThe metric must be one that every run has; a task's needs the task in eval.tasks.",
      UnknownName(setting.key, metric, Nearest(metric, known), known)));
}

}  // namespace ablate::sweep
