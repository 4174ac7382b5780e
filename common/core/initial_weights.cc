#include "common/core/initial_weights.h"

#include <algorithm>
#include <format>
#include <utility>

#include "common/base/checksum.h"
#include "common/base/json.h"
#include "common/base/json_fields.h"
#include "common/core/stored_weights.h"

namespace ablate {

template <>
struct FieldsOf<TensorOutline> {
  static void Visit(auto& tensor, auto& field) {
    field("shape", tensor.shape);
    field("is_real", tensor.is_real);
    field("is_buffer", tensor.is_buffer);
  }
};

namespace {

// For each Python layer, by its mixer's prefix: a checksum of its code and its options.
std::map<std::string, std::string> PythonDesignsOf(const ModelConfig& model) {
  std::map<std::string, std::string> designs;
  for (const MixerConfig& mixer : model.mixer_configs) {
    if (mixer.variant != kPythonVariant) continue;
    const Json design = Json::array({mixer.options, mixer.python.source, mixer.python.modules});
    const std::string checksum = std::format("{:016x}", Checksum(DumpJson(design)));
    for (const int64_t layer : mixer.layers) designs[MixerPrefix(layer)] = checksum;
  }
  return designs;
}

}  // namespace

SafetensorsLayout InitialWeightsOf(const ModelConfig& folder, StoredTensors tensors) {
  return {std::move(tensors), PythonDesignsOf(folder)};
}

std::string Serialize(const ModelOutline& outline) {
  Json json = Json::object();
  for (const auto& [name, tensor] : outline) json[name] = FieldWriter::ToJson(tensor);
  return DumpJson(json);
}

ModelOutline ParseModelOutline(std::string_view text) {
  ModelOutline outline;
  const Json json = ParseJson(text, "a model's tensors");
  for (auto entry = json.begin(); entry != json.end(); ++entry)
    FieldReader::FromJson(*entry, "outline of a tensor", outline[entry.key()]);
  return outline;
}

std::map<std::string, std::string> KeptTensors(const SafetensorsLayout& weights, const RunSpec& run,
                                               const ModelOutline& outline) {
  // A buffer is never trained, and may stand for the design, as a window's mask does.
  std::map<std::string, std::string> unchanged = PythonDesignsOf(run.model);
  std::erase_if(unchanged, [&](const auto& design) {
    return std::ranges::count(weights.metadata, design) == 0;
  });
  const auto has_same_design = [&](const std::string& name) {
    return std::ranges::any_of(unchanged,
                               [&](const auto& design) { return name.starts_with(design.first); });
  };

  std::map<std::string, std::string> kept;
  for (const auto& [name, tensor] : outline) {
    if (tensor.is_buffer && !has_same_design(name)) continue;
    if (name == kFixedTokensTensor && !run.fixed_tokens.empty()) continue;  // The user has chosen.
    auto stored = weights.tensors.find(name);
    // A tied head is the embedding.
    if (name == kHeadTensor && stored == weights.tensors.end())
      stored = weights.tensors.find(kEmbeddingTensor);
    if (stored != weights.tensors.end() && stored->second.shape == tensor.shape &&
        stored->second.is_real() == tensor.is_real) {
      kept[name] = stored->first;
    }
  }
  return kept;
}

}  // namespace ablate
