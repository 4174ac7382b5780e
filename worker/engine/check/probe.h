#pragma once

#include <ATen/core/Generator.h>

#include <array>
#include <memory>
#include <string_view>

#include "worker/engine/model/mixer.h"

namespace ablate {

// One layer of a model. `kernels` must outlive whatever is made from this.
struct ProbeSite {
  ModelConfig model;
  int64_t layer;
  const Kernels& kernels;
};

enum class ProbeMode { kEvaluation, kTraining };
inline constexpr std::array kProbeModes = {ProbeMode::kTraining, ProbeMode::kEvaluation};

std::string_view ModeName(ProbeMode mode);

// A layer's mixer alone. Its parameters are near their initial values but none is 0 or 1, where a
// gate would hide what is behind it. Two probes of one site have the same.
//
// An input is float32 [B, L, 2D]: x, and then the embeddings. An output is float32 [B, L, D].
class MixerProbe {
 public:
  explicit MixerProbe(const ProbeSite& site);
  MixerProbe(const MixerProbe&) = delete;
  MixerProbe& operator=(const MixerProbe&) = delete;

  const ModelConfig& model() const { return site_.model; }
  const Mixer& mixer() const { return *mixer_; }
  Parameters& parameters() { return parameters_; }

  // Standard normal and uniform numbers, which repeat from probe to probe.
  Tensor Normal(at::IntArrayRef sizes);
  Tensor Uniform(at::IntArrayRef sizes);
  Tensor RandomInput(int64_t batch, int64_t length);
  Tensor RandomOutput(int64_t batch, int64_t length);

  Tensor Output(const Tensor& input, ProbeMode mode) const;
  // Of the sum of the output times `weights`, by the input. The parameters' is left in theirs.
  Tensor Gradient(const Tensor& input, const Tensor& weights, ProbeMode mode);
  bool HasMap(const Tensor& input) const;
  // The output for positions that follow those in `cache`, which has one layer and gains them.
  Tensor Step(const Tensor& input, Cache& cache) const;

 private:
  MixerInput InputOf(const Tensor& input, int64_t start = 0) const;

  ProbeSite site_;
  at::Generator random_;
  Parameters parameters_;
  std::unique_ptr<Mixer> mixer_;
  Tensor fixed_;
};

struct MixerCensus {
  int64_t parameters = 0;
  double shared_start = 0;  // Of a Python mixer, as python/pairing.h has it.
};

// Without giving its parameters memory or values.
MixerCensus TakeCensus(const ProbeSite& site);

bool IsFinite(const Tensor& x);
// The Euclidean norm of all of it.
double SizeOf(const Tensor& x);

}  // namespace ablate
