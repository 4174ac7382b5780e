#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ablate/run_spec.h"
#include "worker/engine/ops/kernels.h"

// What `check` asks about a Python variant as a whole; see python/ablate_mixer/_survey.py.
namespace ablate {

// A text describes a fault, and is empty without one.
struct PythonSurvey {
  bool ran = false;     // False if the mixer raised an error, which is for other checks to report.
  std::string refusal;  // It would train another model than its file or the sweep describes.
  std::string nondeterminism;
};

// `layers` are those of one mixer.
PythonSurvey SurveyPythonLayers(const ModelConfig& model, const std::vector<int64_t>& layers,
                                const Kernels& kernels);

// The oldest version of Python variants under which this layer means what it does now. It is part
// of a run's identity, so a correction repeats only the runs that it changes. Throws BadInput.
int OldestPythonVersion(const ModelConfig& model, int64_t layer, const Kernels& kernels);

// Throws BadInput for a run that was planned under an older version than the first two layers of a
// Python mixer need. It would be trained as another model than the finished runs beside it.
void RequireSameMeaning(const RunSpec& run, const Kernels& kernels);

// Of the forward pass of all the model's Python mixers over one sequence of the full context.
// Throws BadInput if a mixer neither states them nor can be counted.
double PythonFlops(const ModelConfig& model, const Kernels& kernels);
// Its terms, one for each Python layer.
std::vector<double> PythonLayerFlops(const ModelConfig& model, const Kernels& kernels);

// What each Python layer keeps after decoding one sequence of the full context in bf16.
// Throws BadInput if one has no decoding step, or if that cannot be run.
std::vector<double> PythonLayerCacheBytes(const ModelConfig& model, const Kernels& kernels);

struct GatheredImports {
  std::map<std::string, std::string> modules;  // For PythonMixer::modules.
  // The SHA-256 of each file that they rest on, or "" for one whose absence they do.
  std::map<std::string, std::string> watched;
};

// Between these calls, Python mixers take their modules from the disk instead of from their model:
// from `folder`, unless that is empty, and from wherever they add to sys.path.
void BeginGathering(const std::string& folder);
GatheredImports EndGathering();

}  // namespace ablate
