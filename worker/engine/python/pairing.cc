#include "worker/engine/python/pairing.h"

#include <algorithm>
#include <array>
#include <format>
#include <vector>

namespace ablate {
namespace {

std::map<std::string, std::array<int64_t, 2>> StandardShapes(const ModelConfig& model) {
  const int64_t queries = model.heads * model.head_dim();
  const int64_t keys = model.kv_heads * model.head_dim();
  return {{"q_proj.weight", {queries, model.hidden}},
          {"k_proj.weight", {keys, model.hidden}},
          {"v_proj.weight", {keys, model.hidden}},
          {"o_proj.weight", {model.hidden, queries}}};
}

}  // namespace

std::map<std::string, const Parameter*> PairWithStandard(const Parameters& parameters,
                                                         const std::string& prefix,
                                                         const ModelConfig& model) {
  std::map<std::string, const Parameter*> pairs;
  for (const auto& [standard, shape] : StandardShapes(model)) {
    std::vector<const Parameter*> nested;
    for (const Parameter& parameter : parameters.all()) {
      if (parameter.role != Role::kMatrix || !parameter.tensor.sizes().equals(shape)) continue;
      const std::string& name = parameter.parts.front().name;
      if (name == prefix + standard) {
        pairs[standard] = &parameter;
      } else if (name.starts_with(prefix) && name.ends_with("." + standard)) {
        nested.push_back(&parameter);
      }
    }
    if (nested.size() == 1) pairs.try_emplace(standard, nested.front());
  }
  return pairs;
}

double SharedStart(const Parameters& parameters, const std::string& prefix,
                   const ModelConfig& model) {
  const auto pairs = PairWithStandard(parameters, prefix, model);
  int64_t shared = 0;
  int64_t all = 0;
  for (const auto& [standard, shape] : StandardShapes(model)) {
    all += shape[0] * shape[1];
    if (pairs.contains(standard)) shared += shape[0] * shape[1];
  }
  return static_cast<double>(shared) / static_cast<double>(all);
}

Metrics StartMetrics(const Parameters& parameters, const ModelConfig& model) {
  const auto layers = std::ranges::count(model.layer_mixers, kPythonVariant);
  if (layers == 0) return {};
  double sum = 0;
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (model.layer_mixers[layer] != kPythonVariant) continue;
    sum += SharedStart(parameters, std::format("model.layers.{}.self_attn.", layer), model);
  }
  return {{"shared_initial_values", sum / static_cast<double>(layers)}};
}

}  // namespace ablate
