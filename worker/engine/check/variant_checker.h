#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/check/layer_checks.h"

namespace ablate {

struct MixerReport {
  std::map<MixerCheck, MixerFinding> checks;  // Every one, as the layer that did worst had it.
  std::optional<MixerCensus> first_layer;
  std::vector<MixerCensus> python_layers;
  bool has_map = false;
  int python_version = 1;  // See OldestPythonVersion. Found with ProbeScope::kAll alone.
};

// Checks each variant's layers in a model, or the first layer of a standard one. What several
// models have in common is done once.
//
// A wide model's layers are checked with two heads of the same size, if the mixer takes that, and
// only the first also at full width. So the time depends little on the model's size.
class VariantChecker {
 public:
  // `kernels` are float32, and must outlive this.
  VariantChecker(const Kernels& kernels, ProbeScope scope) : kernels_(kernels), scope_(scope) {}

  // A Python variant must also take `evaluation_context` tokens.
  MixerReport Check(const ModelConfig& model, int64_t evaluation_context = 0);

 private:
  void CheckMixer(const ModelConfig& model, const MixerConfig& mixer, int64_t evaluation_context,
                  MixerReport& report);
  const MixerCensus& Census(const ProbeSite& site);
  int PythonVersion(const ProbeSite& site);
  const LayerFindings& Findings(const ProbeSite& site, ProbeDepth depth);

  const Kernels& kernels_;
  ProbeScope scope_;
  std::map<std::string, MixerCensus> censuses_;
  std::map<std::string, int> python_versions_;
  std::map<std::pair<std::string, ProbeDepth>, LayerFindings> findings_;
};

}  // namespace ablate
