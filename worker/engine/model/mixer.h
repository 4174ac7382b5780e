#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/run_spec.h"
#include "worker/engine/model/cache.h"
#include "worker/engine/model/parameters.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// What a mixer is built from. It declares its parameters under `prefix`, which ends in a dot.
struct MixerSite {
  const ModelConfig& model;  // Its `mixer_configs` has this layer's alone.
  const Kernels& kernels;
  Parameters& parameters;
  std::string prefix;
  int64_t layer = 0;  // Counts from 0.
};

// Every tensor here has been through the layer's input norm.
struct MixerInput {
  Tensor x;  // [B, L, D]
  RotaryTable rotary;
  // The token embeddings: [B, L, D].
  std::function<Tensor()> embeddings;
  // The fixed stream, for a variant whose description asks for one: [1, L, D]. It passes through
  // the layer as a sequence of x.
  Tensor fixed;
};

// The L × L map of each head, in tiles of rows.
struct AttentionMap {
  // Of the queries from `begin` to `end` for the keys up to `end`: float32 [B, H, end - begin,
  // end]. Entries above the diagonal are ignored.
  std::function<Tensor(int64_t begin, int64_t end)> scores;
  Weighting weighting = Weighting::kExponential;
  // False where the scores are only the logarithms of given weights, and so have no quantiles.
  bool has_own_scores = true;
  int64_t window = kNoWindow;  // Entries from this far below the diagonal on are ignored too.
};

// What `check` cannot see from a mixer's results.
struct MixerAudit {
  std::vector<std::string> unread_options;
  // Parameters and constants that have come, gone or been swapped since it was built.
  std::vector<std::string> replaced_tensors;
  bool exact_gradients = true;  // False if it means them to differ from its output's slopes.
};

inline constexpr int64_t kMostStepPositions = 128;

// The part of a layer that attention is in the standard model: [B, L, D] to [B, L, D]. Position i
// of the result may depend on positions up to i alone.
class Mixer {
 public:
  virtual ~Mixer() = default;
  virtual Tensor Forward(const MixerInput& input) const = 0;

  // Forward for the positions that follow those in `cache`, to which it adds them. The first call
  // may bring any number, and later ones at most kMostStepPositions. By default it keeps the inputs
  // and runs Forward on all of them again.
  virtual Tensor Step(const MixerInput& input, MixerCache& cache) const;

  // A mixer without one has no indicators.
  virtual std::optional<AttentionMap> Map(const MixerInput& /*input*/) const { return {}; }

  virtual MixerAudit Audit() const { return {}; }

 private:
  friend std::unique_ptr<Mixer> MakeMixer(const MixerSite& site);
  std::shared_ptr<const ModelConfig> site_model_;  // So that a mixer may keep a reference to it.
};

using MixerFactory = std::unique_ptr<Mixer> (*)(const MixerSite&);

bool RegisterMixer(std::string_view description, MixerFactory factory);

// Initialise a constant with this in the variant's own file. `description` is JSON with the fields
// of ablate/variants.h, in a raw string whose delimiter is `variant`: the build finds it by that.
template <typename Implementation>
bool RegisterMixer(std::string_view description) {
  return RegisterMixer(description, [](const MixerSite& site) -> std::unique_ptr<Mixer> {
    return std::make_unique<Implementation>(site);
  });
}

// The mixer of `site.layer`. Here `site.model` is the whole model.
std::unique_ptr<Mixer> MakeMixer(const MixerSite& site);

}  // namespace ablate
