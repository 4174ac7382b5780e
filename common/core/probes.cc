#include "ablate/probes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <set>
#include <utility>
#include <vector>

#include "common/base/error.h"

namespace ablate {
namespace {

// Counts stay below 2^25, so the remainder's bias is below 2^-39.
int64_t DrawBelow(int64_t count, const RandomSource& random) {
  return static_cast<int64_t>(random() % static_cast<uint64_t>(count));
}

// `count` different numbers from `low` up to but not `high`, in random order.
std::vector<int64_t> DrawDifferent(int64_t count, int64_t low, int64_t high,
                                   const RandomSource& random) {
  std::vector<int64_t> numbers;
  std::set<int64_t> taken;
  while (std::ssize(numbers) < count) {
    const int64_t number = low + DrawBelow(high - low, random);
    if (taken.insert(number).second) numbers.push_back(number);
  }
  return numbers;
}

// Each slot waits an exponential time whose rate is its weight. The order in which they arrive is
// that of weighted draws without replacement.
std::vector<std::pair<double, int64_t>> FirstSlots(int64_t count, int64_t slots,
                                                   const RandomSource& random) {
  constexpr double kPower = 0.99;
  std::vector<std::pair<double, int64_t>> arrivals;
  arrivals.reserve(slots);
  for (int64_t slot = 0; slot < slots; ++slot) {
    const double uniform = static_cast<double>((random() >> 11) + 1) * 0x1p-53;
    arrivals.emplace_back(-std::log(uniform) * std::pow(static_cast<double>(slot + 1), kPower),
                          slot);
  }
  std::ranges::partial_sort(arrivals, arrivals.begin() + count);
  arrivals.resize(count);
  return arrivals;
}

void DrawRecall(int64_t vocabulary, const RandomSource& random, const ProbeExample& example) {
  const int64_t pairs = std::ssize(example.targets);
  const std::vector<int64_t> keys = DrawDifferent(pairs, 1, vocabulary / 2, random);
  const std::vector<int64_t> values = DrawDifferent(pairs, vocabulary / 2, vocabulary, random);
  const auto slots = FirstSlots(pairs, (std::ssize(example.ids) - 2 * pairs) / 2, random);
  std::ranges::fill(example.ids, 0);
  for (int64_t i = 0; i < pairs; ++i) {
    example.positions[i] = 2 * pairs + 2 * slots[i].second;
    example.ids[2 * i] = example.ids[example.positions[i]] = keys[i];
    example.ids[2 * i + 1] = example.targets[i] = values[i];
  }
}

void DrawCopy(int64_t vocabulary, const RandomSource& random, const ProbeExample& example) {
  const int64_t tokens = std::ssize(example.targets);
  const int64_t marker_at = std::ssize(example.ids) - tokens - 1;
  const int64_t blank = vocabulary - 2;
  std::vector<int64_t> blanks_before(tokens);
  for (int64_t i = tokens; i < marker_at; ++i) ++blanks_before[DrawBelow(tokens, random)];
  std::ranges::fill(example.ids, blank);
  example.ids[marker_at] = vocabulary - 1;
  for (int64_t i = 0, next = 0; i < tokens; ++i, ++next) {
    next += blanks_before[i];
    example.ids[next] = example.targets[i] = DrawBelow(blank, random);
    example.positions[i] = marker_at + 1 + i;
  }
}

constexpr auto kProbeKinds = std::to_array<ProbeKind>({
    {.name = "mqar",
     .answers_key = "data.pairs",
     .positions = {4, 0},
     .ids = {2, 2},
     .possible_answers = [](int64_t vocabulary) { return vocabulary - vocabulary / 2; },
     .draw = DrawRecall},
    {.name = "selective_copy",
     .answers_key = "data.tokens",
     .positions = {2, 1},
     .ids = {0, 3},
     .possible_answers = [](int64_t vocabulary) { return vocabulary - 2; },
     .draw = DrawCopy},
});

void RequireRoom(const Probe& probe, const ProbeKind::Need& need, std::string_view key,
                 int64_t size) {
  const int64_t least = need.each * probe.answers + need.spare;
  if (size >= least) return;
  const int64_t most = need.each > 0 ? (size - need.spare) / need.each : 0;
  const std::string_view answers = ProbeNamed(probe.name).answers_key;
  throw BadInput(
      most > 0
          ? std::format("{} is {}, but {} fits at most {} into a {} of {}; lower it, or raise {} "
                        "to {}",
                        answers, probe.answers, probe.name, most, key, size, key, least)
          : std::format("{} is {}, but {} needs at least {} with {} {}", key, size, probe.name,
                        least, answers, probe.answers));
}

}  // namespace

std::span<const ProbeKind> ProbeKinds() { return kProbeKinds; }

const ProbeKind& ProbeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kProbeKinds, name, &ProbeKind::name);
  if (found == kProbeKinds.end()) {
    throw BadInput(std::format("this ablate has no probe '{:.80}'; upgrade it", name));
  }
  return *found;
}

void Validate(const Probe& probe, const ModelConfig& model) {
  const ProbeKind& kind = ProbeNamed(probe.name);
  if (probe.answers < 1 || probe.answers > Probe::kMostAnswers) {
    throw BadInput(std::format("{} is {}, but must be from 1 to {}", kind.answers_key,
                               probe.answers, Probe::kMostAnswers));
  }
  RequireRoom(probe, kind.positions, "model.context", model.context);
  RequireRoom(probe, kind.ids, "data.vocabulary", model.vocabulary);
}

int64_t TargetsInSequence(const RunSpec& run) {
  return run.probe ? run.probe->answers : run.model.context;
}

std::string AccuracyMetric(std::string_view probe) { return std::string(probe) + ".acc"; }

bool IsProbeAccuracy(std::string_view metric) {
  return std::ranges::any_of(kProbeKinds, [&](const ProbeKind& kind) {
    const std::string accuracy = AccuracyMetric(kind.name);
    return metric == accuracy || metric == accuracy + "_skip";
  });
}

}  // namespace ablate
