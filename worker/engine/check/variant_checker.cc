#include "worker/engine/check/variant_checker.h"

#include <algorithm>
#include <format>
#include <optional>
#include <vector>

#include "common/base/error.h"
#include "worker/engine/python/survey.h"

namespace ablate {
namespace {

std::vector<int64_t> LayersToCheck(const MixerConfig& mixer) {
  if (mixer.variant == kStandardVariant) return {mixer.layers.front()};
  // Built-in variants have their own tests, and are checked before every sweep.
  if (mixer.variant == kPythonVariant || mixer.layers.size() <= 2) return mixer.layers;
  return {mixer.layers.front(), mixer.layers.back()};
}

// All that a mixer can know.
std::string KeyOf(const ProbeSite& site) {
  MixerConfig own = MixerOf(site.model, site.layer);
  own.layers = {site.layer};
  own.python.parameters = 0;
  RunSpec spec{.model = site.model};
  std::ranges::fill(spec.model.layer_mixers, own.variant);
  spec.model.mixer_configs = {own};
  return Serialize(spec);
}

ModelConfig Narrowed(ModelConfig model) {
  constexpr int64_t kWidestAsItIs = 256;
  if (model.hidden <= kWidestAsItIs || model.heads <= 2) return model;
  model.hidden = 2 * model.head_dim();
  model.kv_heads = model.kv_heads == model.heads ? 2 : 1;
  model.heads = 2;
  return model;
}

// A fault in bf16 does not stop a run in float32, so the other layers are still of interest.
bool AnyFailed(const std::map<MixerCheck, MixerFinding>& checks) {
  return std::ranges::any_of(checks, [](const auto& entry) {
    return entry.first != MixerCheck::kBf16 && entry.second.status == MixerStatus::kFailed;
  });
}

void KeepWorst(const LayerFindings& findings, const std::string& where, MixerReport& report) {
  report.has_map |= findings.has_map;
  for (const auto& [check, finding] : findings.checks) {
    if (finding.status == MixerStatus::kSkipped || finding.status <= report.checks[check].status)
      continue;
    report.checks[check] = {finding.status,
                            (finding.status > MixerStatus::kPassed ? where : "") + finding.detail};
  }
}

PythonSurvey Survey(const ModelConfig& model, const std::vector<int64_t>& layers,
                    const Kernels& kernels) {
  const ModelConfig narrow = Narrowed(model);
  const PythonSurvey survey = SurveyPythonLayers(narrow, layers, kernels);
  return survey.ran || narrow == model ? survey : SurveyPythonLayers(model, layers, kernels);
}

}  // namespace

const MixerCensus& VariantChecker::Census(const ProbeSite& site) {
  const std::string key = KeyOf(site);
  if (!censuses_.contains(key)) censuses_.emplace(key, TakeCensus(site));
  return censuses_.at(key);
}

int VariantChecker::PythonVersion(const ProbeSite& site) {
  const std::string key = KeyOf(site);
  if (!python_versions_.contains(key))
    python_versions_.emplace(key, OldestPythonVersion(site.model, site.layer, kernels_));
  return python_versions_.at(key);
}

const LayerFindings& VariantChecker::Findings(const ProbeSite& site, ProbeDepth depth) {
  const auto key = std::pair(KeyOf(site), depth);
  if (!findings_.contains(key)) findings_.emplace(key, CheckLayer(site, depth, scope_));
  return findings_.at(key);
}

MixerReport VariantChecker::Check(const ModelConfig& model, int64_t evaluation_context) {
  MixerReport report;
  for (int check = 0; check <= static_cast<int>(MixerCheck::kBf16); ++check)
    report.checks[static_cast<MixerCheck>(check)] = {};
  for (const MixerConfig& mixer : MixersOf(model)) {
    if (AnyFailed(report.checks) || (mixer.variant == kStandardVariant && model.is_hybrid()))
      continue;
    CheckMixer(model, mixer, evaluation_context, report);
  }
  return report;
}

void VariantChecker::CheckMixer(const ModelConfig& model, const MixerConfig& mixer,
                                int64_t evaluation_context, MixerReport& report) {
  MixerFinding& loading = report.checks[MixerCheck::kLoading];
  const bool is_python = mixer.variant == kPythonVariant;
  const bool is_first = !report.first_layer;
  const std::vector<int64_t> layers = LayersToCheck(mixer);
  try {
    // First, since a layer that lacks what another would have handed it fails in obscure ways.
    const PythonSurvey survey = is_python ? Survey(model, layers, kernels_) : PythonSurvey();
    if (!survey.refusal.empty()) throw BadInput(survey.refusal);
    if (!survey.nondeterminism.empty())
      report.checks[MixerCheck::kDeterminism] = {MixerStatus::kFailed, survey.nondeterminism};
    for (const int64_t layer : layers) {
      const ProbeSite site{model, layer, kernels_};
      if (!report.first_layer) report.first_layer = Census(site);
      if (!is_python) continue;
      report.python_layers.push_back(Census(site));
      if (scope_ == ProbeScope::kAll && report.python_version == 1)
        report.python_version = PythonVersion(site);
    }
    loading = {MixerStatus::kPassed, "built without an error"};
  } catch (const BadInput& error) {
    loading = {MixerStatus::kFailed, error.what()};
  }
  // Outputs that are random would mislead the other checks.
  if (AnyFailed(report.checks)) return;

  const ModelConfig narrow = Narrowed(model);
  std::optional<std::vector<std::string>> unread;
  for (size_t i = 0; i < layers.size(); ++i) {
    // Two of a user's, which may alternate.
    const size_t thorough = is_python ? 2 : 1;
    const ProbeDepth depth = i < thorough ? ProbeDepth::kThorough : ProbeDepth::kQuick;
    const LayerFindings* findings = &Findings({narrow, layers[i], kernels_}, depth);
    // The mixer may just need its true width, and its author expects its true sizes in a message.
    const auto failed = [&](MixerCheck check) {
      return findings->checks.contains(check) &&
             findings->checks.at(check).status == MixerStatus::kFailed;
    };
    if (failed(MixerCheck::kLoading) || failed(MixerCheck::kForward) ||
        failed(MixerCheck::kDeterminism) || failed(MixerCheck::kDecoding)) {
      findings = &Findings({model, layers[i], kernels_}, depth);
    }
    const std::string where = std::format("with config.layer = {}, ", layers[i]);
    KeepWorst(*findings, is_first && i == 0 ? "" : where, report);
    if (AnyFailed(report.checks)) return;
    if (!unread) unread = findings->unread_options;
    std::erase_if(*unread, [&](const std::string& name) {
      return std::ranges::count(findings->unread_options, name) == 0;
    });
  }
  if (narrow != model)
    KeepWorst(Findings({model, layers[0], kernels_}, ProbeDepth::kGlance), "", report);
  if (is_python && evaluation_context > model.context)
    KeepWorst(CheckBeyondContext({model, layers[0], kernels_}, evaluation_context), "", report);
  if (scope_ == ProbeScope::kAll && !unread->empty()) {
    loading = {MixerStatus::kFailed,
               std::format("the mixer never reads the option '{0}'; correct its name, or read "
                           "config.{0} in __init__",
                           unread->front())};
  }
}

}  // namespace ablate
