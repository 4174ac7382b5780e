#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/run_spec.h"

// The manifest of variants, which the build collects from worker/engine/mixers/. It lets the
// service plan without LibTorch, and keeps lists of variants out of every other file.
namespace ablate {

enum class FixedStream { kNone, kRandomEmbeddings, kText };

// The formulas are for one mixer layer, in the language of formula.h, over B (sequences in one
// pass), L (context), d (hidden), h (heads), dh (head size), q (h * dh, which only in a pretrained
// model may differ from d), kv (kv_heads * dh), `standard` (the standard mixer's parameter count)
// and the options among `sizes`.
struct Variant {
  std::string name;
  int version = 0;
  std::vector<std::string> aliases;  // The paper's spellings.
  std::string relaxes;               // The design principle that it gives up.
  std::string summary;
  FixedStream fixed_stream = FixedStream::kNone;
  // The options that are whole numbers from 1, with the largest value of each. The default of one
  // may be a formula over the model, such as "dh/2".
  std::map<std::string, int64_t> sizes;
  std::string parameters;
  std::string flops;        // Matrix products of a forward pass, every projection included.
  std::string cache;        // Numbers that decoding B sequences of length L keeps.
  std::string activations;  // Numbers that a training pass keeps for its backward pass.
  // The rest are optional.
  bool float32_cache = false;   // Or else `plan` counts its numbers in half precision.
  std::string gpu_activations;  // In place of `activations`, where a GPU's kernels keep others.
  // Float32 numbers that the portable form of its operation holds during one backward pass.
  std::string working;
};

struct MixerCost {
  int64_t parameters = 0;
  double flops = 0;
  double cache = 0;
  double cache_bytes = 0;  // In a model of half precision.
  double activations = 0;
  double gpu_activations = 0;
  double working = 0;
};

// `standard` first, then by name.
const std::vector<Variant>& Variants();

// By the exact name; throws BadInput that lists the variants if there is none. kPythonVariant is
// known too, with no parameters: ModelConfig has their count.
const Variant& VariantNamed(std::string_view name);

// `options` are as in MixerConfig.
MixerCost CostOf(const Variant& variant, const ModelConfig& model, int64_t sequences,
                 std::string_view options = "{}");
// Of each layer's mixer, with its options.
std::vector<MixerCost> LayerCosts(const ModelConfig& model, int64_t sequences);
// One of Variant::sizes. `model` is a layer's MixerSite::model.
int64_t SizeOption(const ModelConfig& model, const std::string& name);
int64_t StandardMixerParameters(const ModelConfig& model);
int64_t CountParameters(const ModelConfig& model);

// Those that a layer of the model reads.
std::set<FixedStream> FixedStreamsOf(const ModelConfig& model);

// This build's, for RunSpec::variant_versions.
std::map<std::string, int> VariantVersions(const ModelConfig& model);
// Throws BadInput unless this build has the code that the run's identity names.
void RequireSameVersions(const RunSpec& run);

// `execution.micro_batch`, or else as many sequences as make about 4,096 tokens on a CPU and 16,384
// on a GPU, or fewer where those would not fit 80 GB; never more than a rank's share of the batch.
int64_t MicroBatch(const RunSpec& run, const Execution& execution);

}  // namespace ablate
