#include "common/study/statistics/metrics.h"

#include <algorithm>
#include <array>

#include "ablate/probes.h"

namespace ablate {
namespace {

constexpr std::string_view kSkip = "_skip";

struct KnownMeasure {
  std::string_view name;
  MetricTraits traits;
};

constexpr auto kMeasures = std::to_array<KnownMeasure>({
    {"val_loss", {Direction::kLower, "nats a token", false, true}},
    {"val_bits_per_byte", {Direction::kLower, "bits a byte", false, true}},
    {"train_loss", {Direction::kLower, "nats a token", false, true}},
    {"tokens_per_second", {Direction::kHigher, "tokens trained a second", false, true}},
    {"decode_tokens_per_second", {Direction::kHigher, "tokens decoded a second", false, true}},
    {"cache_bytes", {Direction::kLower, "bytes", true}},
    {"train_flops", {Direction::kLower, "FLOPs", true}},
    {"peak_share", {Direction::kHigher, "share of a large matrix product's FLOP/s"}},
    {"peak_memory_bytes", {Direction::kLower, "bytes"}},
    {"acc", {Direction::kHigher, "share of rows"}},
    {"acc_norm", {Direction::kHigher, "share of rows"}},
    {"perplexity", {Direction::kLower}},
    {"word_perplexity", {Direction::kLower}},
    {"byte_perplexity", {Direction::kLower}},
    {"bits_per_byte", {Direction::kLower}},
    {"gold_bits_per_byte", {Direction::kLower}},
});

size_t MeasureStart(std::string_view metric) { return metric.rfind('.') + 1; }

size_t ContextStart(std::string_view metric) {
  return std::min(metric.find('@', MeasureStart(metric)), metric.size());
}

std::string MeasureOf(std::string_view metric) {
  const std::string plain = PlainMetric(metric);
  return plain.substr(0, ContextStart(plain)).substr(MeasureStart(plain));
}

}  // namespace

MetricTraits TraitsOf(std::string_view metric) {
  if (IsProbeAccuracy(metric)) {
    return {.direction = Direction::kHigher, .unit = "share of answers", .by_sign_flips = true};
  }
  const auto* known = std::ranges::find(kMeasures, MeasureOf(metric), &KnownMeasure::name);
  return known == kMeasures.end() ? MetricTraits() : known->traits;
}

std::string DescribeMetric(std::string_view metric) {
  const MetricTraits traits = TraitsOf(metric);
  if (traits.direction == Direction::kNeither) return "neither way is better";
  std::string text(traits.unit);
  if (PlainMetric(metric) != metric) {
    text.append(text.empty() ? "" : " ").append("without the variant's layers");
  }
  return text.append(text.empty() ? "" : "; ")
      .append(traits.direction == Direction::kLower ? "lower" : "higher")
      .append(" is better");
}

std::string PlainMetric(std::string_view metric) {
  const size_t end = ContextStart(metric);
  std::string plain(metric);
  if (metric.substr(0, end).ends_with(kSkip)) plain.erase(end - kSkip.size(), kSkip.size());
  return plain;
}

std::string SkipMetric(std::string_view metric) {
  std::string name = PlainMetric(metric);
  return name.insert(ContextStart(name), kSkip);
}

bool IsOfTask(std::string_view metric) { return MeasureStart(metric) > 0; }

bool IsAuxiliary(std::string_view metric) {
  const std::string measure = MeasureOf(metric);
  return measure == "chance" || measure == "majority" || measure == "contamination" ||
         measure == "shared_initial_values" || measure.ends_with("_stderr");
}

std::vector<std::string> TrainingMetrics() {
  return {"val_loss",          "val_loss_skip",
          "train_loss",        "tokens_per_second",
          "cache_bytes",       "decode_tokens_per_second",
          "peak_share",        "peak_memory_bytes",
          "val_bits_per_byte", "val_bits_per_byte_skip",
          "train_flops"};
}

}  // namespace ablate
