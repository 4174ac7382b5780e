#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "worker/engine/check/probe.h"

namespace ablate {

// In the order of a report. Only a mixer with a Step of its own has the last.
enum class MixerCheck {
  kLoading,
  kForward,
  kDeterminism,
  kCausality,
  kBatch,
  kGradients,
  kBf16,
  kDecoding
};
// From the best to the worst.
enum class MixerStatus { kSkipped, kPassed, kWarning, kFailed };

std::string_view NameOf(MixerCheck check);
std::string_view NameOf(MixerStatus status);

struct MixerFinding {
  MixerStatus status = MixerStatus::kSkipped;
  std::string detail;
};

enum class ProbeDepth {
  kGlance,    // Causality alone, at a short length: for a model at its full width.
  kQuick,     // Every check, at lengths of a few hundred and with few cuts.
  kThorough,  // Up to the context.
};

enum class ProbeScope {
  kLeaks,  // Determinism, causality, the batch, and decoding at a short length.
  kAll,
};

struct LayerFindings {
  std::map<MixerCheck, MixerFinding> checks;
  bool has_map = false;
  std::vector<std::string> unread_options;
};

// An error in the mixer is a finding. `site.kernels` are float32.
LayerFindings CheckLayer(const ProbeSite& site, ProbeDepth depth, ProbeScope scope);
// Only that the mixer runs at an evaluation's length, which is above the model's context.
LayerFindings CheckBeyondContext(const ProbeSite& site, int64_t length);

}  // namespace ablate
