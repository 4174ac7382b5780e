#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/mixers.h"

namespace ablate {

inline constexpr int64_t kMaxLayers = 1024;

// A key's row declares its member; see ablate/keys.h.
#define ABLATE_KEY(section, member, Type, fallback, ...) \
  Type default_##member() const { return fallback; }     \
  Type member = fallback;

struct ModelConfig {
#include "ablate/keys/model.inc"
  std::vector<std::string> layer_mixers;  // A variant's name for each layer.
  // Those mixers that have options or code, as PlaceMixer keeps them.
  std::vector<MixerConfig> mixer_configs;

  // Only a folder from Hugging Face sets these three, for itself and the runs that start from it.
  int64_t head_size = 0;  // 0 for hidden / heads.
  double norm_epsilon = 1e-6;
  std::string rotary_scaling = "{}";  // As RotaryScalingText gives it.
  // The digest of the run's initial weights (common/core/initial_weights.h). Empty if all its
  // tensors start from the seed.
  std::string init_from;

  int64_t layers() const { return static_cast<int64_t>(layer_mixers.size()); }
  int64_t head_dim() const { return head_size > 0 ? head_size : hidden / heads; }
  // Has both standard and variant layers, and so metrics under skip.
  bool is_hybrid() const;
  bool has_python() const;
  bool operator==(const ModelConfig&) const = default;
};

struct Recipe {
#include "ablate/keys/recipe.inc"

  bool operator==(const Recipe&) const = default;
};

// A task of ablate/probes.h. Its examples have the model's context and vocabulary.
struct Probe {
  static constexpr int64_t kMostAnswers = 1 << 20;

  std::string name;
  int64_t answers = 0;  // In each example.

  bool operator==(const Probe&) const = default;
};

// All that decides a run's result, and nothing else.
struct RunSpec {
  ModelConfig model;
  Recipe recipe;
  uint64_t seed = 0;
  std::string dataset;  // The digest of the shards' and the tokenizer's content.
  // `model.context` ids where the user names the text of a fixed stream. Empty for a model that
  // has no such stream, or that takes it from the start of the training shard.
  std::vector<int64_t> fixed_tokens;
  std::map<std::string, int> variant_versions;  // Of each variant in `model.layer_mixers`.
  int numerics_version = 0;
  std::optional<Probe> probe;  // In place of text, and then `dataset` is empty.

  bool operator==(const RunSpec&) const = default;
};

// How a run is carried out. It changes the result by rounding at most, and is no part of identity.
struct Execution {
#include "ablate/keys/execution.inc"

  bool operator==(const Execution&) const = default;
};

#undef ABLATE_KEY

// What `ablate-engine train FILE` reads: one rank of one attempt of a run.
struct AttemptSpec {
  RunSpec run;
  // With `threads` above 0, and `device` "cpu" or "cuda" (the first that the process can see).
  Execution execution;
  int attempt = 1;
  int rank = 0;
  // With several ranks, rank 0 listens on this host and reports its port in a Rendezvous event.
  // The other ranks are started with that port.
  std::string rendezvous_host = "127.0.0.1";
  int rendezvous_port = 0;
  std::filesystem::path dataset_dir;
  // Shared by the run's attempts. The engine creates it, and resumes from what it finds there.
  std::filesystem::path run_dir;
  // Files of ablate/evaluation.h to carry out on the trained model.
  std::vector<std::filesystem::path> evaluations;
  // The file that `run.model.init_from` stands for. Only rank 0 reads it.
  std::filesystem::path initial_weights;

  bool operator==(const AttemptSpec&) const = default;
};

// One line of JSON with sorted keys and a format version. A run's identity is the digest of its
// RunSpec's text, so a field that is added later must be left out while it has its default.
std::string Serialize(const RunSpec& spec);
std::string Serialize(const Execution& execution);
std::string Serialize(const AttemptSpec& spec);

// These throw BadInput for text that is malformed, of a newer format, or fails Validate.
RunSpec ParseRunSpec(std::string_view text);
Execution ParseExecution(std::string_view text);
AttemptSpec ParseAttemptSpec(std::string_view text);

// Throws BadInput unless the values are in range and fit each other.
void Validate(const ModelConfig& model);
void Validate(const Recipe& recipe);

}  // namespace ablate
