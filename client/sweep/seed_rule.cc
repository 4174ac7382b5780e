#include "client/sweep/seed_rule.h"

#include <algorithm>
#include <format>

#include "client/sweep/file_keys.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"
#include "common/study/statistics/adaptive_seeds.h"

namespace ablate::sweep {
namespace {

constexpr int kDefaultLeastSeeds = 3;

}  // namespace

std::optional<SeedSection> ReadSeedSection(const std::vector<Entry>& entries) {
  const auto find = [&](std::string_view key) -> const Node* {
    const auto found = std::ranges::find(entries, key, &Entry::key);
    return found == entries.end() ? nullptr : &found->value;
  };
  // The last, since an override is likelier to be at fault than the file.
  const auto last = std::find_if(entries.rbegin(), entries.rend(), [](const Entry& entry) {
    return entry.key.starts_with(kSeedsPrefix);
  });
  if (last == entries.rend()) return std::nullopt;

  SeedSection seeds{
      .rule = {.min = kDefaultLeastSeeds}, .where = last->where, .metric_where = last->where};
  const auto count = [](const Node& node, std::string_view key) {
    return static_cast<int>(ReadAs<int64_t>(key, node));
  };
  if (const Node* plain = find("seeds")) {
    if (plain->is_list()) {
      last->where.Fail(
          std::format("adaptive seeds count from 0, so {} does not go with the list of seeds at {}",
                      last->key, plain->where.Text()));
    }
    seeds.rule.min = count(*plain, "seeds.min");
  }
  if (const Node* least = find("seeds.min")) seeds.rule.min = count(*least, "seeds.min");
  const Node* most = find("seeds.max");
  if (most == nullptr) {
    last->where.Fail("seeds.max is missing; adaptive seeds need it, as in {min: 3, max: 12}");
  }
  seeds.rule.max = count(*most, "seeds.max");
  if (const Node* margin = find("seeds.margin")) {
    seeds.rule.margin = ReadAs<double>("seeds.margin", *margin);
  }
  // Without the metric, of which CheckSeedMetric knows more.
  last->where.Blame([&] { Validate(seeds.rule); });
  if (const Node* metric = find("seeds.metric")) {
    seeds.rule.metric = ReadText(*metric, "seeds.metric");
    seeds.metric_where = metric->where;
  }
  return seeds;
}

void CheckSeedMetric(const SeedSection& seeds, const std::vector<std::string>& task_metrics) {
  std::vector<std::string> known = {"val_loss", "train_loss"};
  known.insert(known.end(), task_metrics.begin(), task_metrics.end());
  const std::string& metric = seeds.rule.metric;
  if (std::ranges::count(known, metric) > 0) return;
  seeds.metric_where.Fail(std::format(
      "{}\nThe metric must be one that every run has; a task's needs the task in eval.tasks.",
      UnknownName("seeds.metric", metric, Nearest(metric, known), known)));
}

}  // namespace ablate::sweep
