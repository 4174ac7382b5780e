#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ablate/run_spec.h"

// Synthetic tasks that a run trains on in place of text. docs/probes.md defines them.
namespace ablate {

// Every seed is scored on the same ones.
inline constexpr int64_t kHeldOutExamples = 1000;

// In the config.json of a model that was trained on a probe, and so has no tokenizer.
inline constexpr const char* kProbeConfigKey = "ablate_probe";

// Room for one example. At each of `positions`, the model is to give the target of that index.
struct ProbeExample {
  std::span<int64_t> ids;
  std::span<int64_t> positions;
  std::span<int64_t> targets;
};

using RandomSource = std::function<uint64_t()>;  // Each call gives 64 new bits.

struct ProbeKind {
  // An example with n answers takes each * n + spare of something.
  struct Need {
    int64_t each;
    int64_t spare;
  };

  std::string_view name;
  std::string_view answers_key;  // The sweep file's key for Probe::answers.
  Need positions;
  Need ids;
  int64_t (*possible_answers)(int64_t vocabulary);
  // The sizes must have passed Validate.
  void (*draw)(int64_t vocabulary, const RandomSource& random, const ProbeExample& example);
};

std::span<const ProbeKind> ProbeKinds();
const ProbeKind& ProbeNamed(std::string_view name);  // Throws BadInput.

// Throws BadInput, with the bound, unless the answers fit the model's context and vocabulary.
void Validate(const Probe& probe, const ModelConfig& model);

// The positions of one sequence that have a loss: a probe's answers, or all of a text's.
int64_t TargetsInSequence(const RunSpec& run);

// Such as "mqar.acc".
std::string AccuracyMetric(std::string_view probe);
// Whether it is one of those, perhaps under skip.
bool IsProbeAccuracy(std::string_view metric);

}  // namespace ablate
