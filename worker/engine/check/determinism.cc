#include "worker/engine/check/determinism.h"

#include <format>

namespace ablate {
namespace {

// NaN equals itself here; it is another check's to report.
Tensor Differences(const Tensor& a, const Tensor& b) { return (a != b) & ~(a.isnan() & b.isnan()); }

NamedTensors CopyOfTensors(const Parameters& parameters) {
  NamedTensors all = parameters.Named(parameters.values());
  all.insert(parameters.constants().begin(), parameters.constants().end());
  for (auto& [name, tensor] : all) tensor = tensor.clone();
  return all;
}

std::optional<std::string> FindChangedTensor(MixerProbe& probe, const NamedTensors& before) {
  std::vector<std::string> changed = probe.mixer().Audit().replaced_tensors;
  for (const auto& [name, tensor] : CopyOfTensors(probe.parameters())) {
    if (Differences(tensor, before.at(name)).any().item<bool>()) changed.push_back(name);
  }
  if (changed.empty()) return {};
  return std::format(
      "forward changes {}, but must leave parameters and buffers as they are: ranks would "
      "disagree, and one batch could reach another; keep a cache of constants in a buffer with "
      "persistent=False",
      changed.front());
}

}  // namespace

std::optional<std::string> FindIndeterminism(const ProbeSite& site, int64_t length) {
  MixerProbe fresh(site);
  MixerProbe used(site);
  const Tensor input = fresh.RandomInput(2, length);
  const Tensor weights = fresh.RandomOutput(2, length);
  const NamedTensors before = CopyOfTensors(used.parameters());
  for (const ProbeMode mode : kProbeModes) used.Output(fresh.RandomInput(2, length), mode);
  if (auto changed = FindChangedTensor(used, before)) return changed;

  for (const ProbeMode mode : {ProbeMode::kEvaluation, ProbeMode::kTraining}) {
    const Tensor places =
        Differences(fresh.Output(input, mode), used.Output(input, mode)).nonzero();
    if (places.numel() > 0) {
      return std::format(
          "after other calls, the same input gave another output at position {} (in {}); it keeps "
          "state between calls, or has random numbers from a generator of its own without a seed",
          places[0][1].item<int64_t>(), ModeName(mode));
    }
  }
  const Tensor gradient = fresh.Gradient(input, weights, ProbeMode::kTraining);
  if (Differences(gradient, used.Gradient(input, weights, ProbeMode::kTraining))
          .any()
          .item<bool>() ||
      Differences(fresh.parameters().Gradients(), used.parameters().Gradients())
          .any()
          .item<bool>()) {
    return "two backward passes of the same input gave different gradients";
  }
  return {};
}

}  // namespace ablate
