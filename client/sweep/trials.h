#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ablate/run_spec.h"

namespace ablate::sweep {

// The parts of a run's identity that only running its Python variant tells.
struct PythonFacts {
  int64_t parameters = 0;  // This and the next as in PythonMixer.
  std::map<std::string, std::string> modules;
  int version = 1;  // For RunSpec::variant_versions.
  // No part of the identity: the `python_flops` of ablate/costs.h, unless they cannot be counted.
  std::optional<double> flops;
  // Nor is this: what its layers keep to decode one sequence of the full context in half precision.
  std::optional<double> cache_bytes;
  // The terms of those three sums, one for each of its layers. Empty where the sum is not known.
  std::vector<int64_t> layer_parameters;
  std::vector<double> layer_flops;
  std::vector<double> layer_cache_bytes;
};

// A variant in one model, for the engine to test before any run of it is trained.
struct Trial {
  std::string variant;  // With `placement` and `grid`, the labels of its first run.
  std::string placement;
  std::string grid = "{}";
  std::string file;  // Of a Python variant; otherwise empty.
  // The model and the precision. All else is a stand-in, so runs that differ in it share a trial.
  RunSpec spec;
  std::string device = "auto";
  int64_t evaluation_context = 0;  // The longest of `eval.contexts`, if there are any.
  std::optional<PythonFacts> python;
};

// Sets `python` in each trial of a Python variant that it runs, or throws to refuse the sweep.
using TrialJudge = std::function<void(std::vector<Trial>&)>;

// The trials of a variant, given by its name or its path, in each model of a sweep file. The sweep
// need not list the variant, and its data need not exist. Without a file there is one small model,
// which the overrides change. `options` are the variant's, as NAME=VALUE. Throws BadInput.
std::vector<Trial> TrialsOfVariant(const std::string& variant, const std::filesystem::path& file,
                                   const std::vector<std::string>& overrides,
                                   const std::vector<std::string>& options = {});

}  // namespace ablate::sweep
