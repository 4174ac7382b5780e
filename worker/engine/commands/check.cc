#include <algorithm>
#include <iostream>
#include <numeric>
#include <optional>
#include <sstream>

#include "ablate/variants.h"
#include "common/base/cores.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "worker/engine/check/variant_checker.h"
#include "worker/engine/commands/arguments.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/python/python_mixer.h"
#include "worker/engine/python/survey.h"
#include "worker/engine/runtime/device.h"

namespace ablate {
namespace {

struct NamedRun {
  std::string name;
  RunSpec spec;
  int64_t evaluation_context;
  std::string folder;  // Of a Python variant's neighbours.
};

std::vector<NamedRun> ReadNamedRuns(const std::string& path) {
  std::vector<NamedRun> runs;
  std::istringstream lines(ReadFile(path));
  for (std::string line; std::getline(lines, line);) {
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    const Json json = ParseJson(line, path);
    if (!json.contains("name") || !json["name"].is_string() || !json.contains("spec"))
      throw BadInput(path + ": each line must be an object with a name and a spec");
    runs.push_back({json["name"], ParseRunSpec(DumpJson(json["spec"])),
                    json.value("evaluation_context", int64_t{0}), json.value("folder", "")});
    for (const std::string& variant : runs.back().spec.model.layer_mixers) VariantNamed(variant);
  }
  return runs;
}

std::string WithFileName(std::string text, const std::string& name) {
  for (size_t at = 0; (at = text.find(kPythonSourceName, at)) != std::string::npos;
       at += name.size()) {
    text.replace(at, kPythonSourceName.size(), name);
  }
  return text;
}

Json ReportToJson(const NamedRun& run, MixerReport report) {
  MixerStatus& bf16 = report.checks[MixerCheck::kBf16].status;
  if (run.spec.recipe.precision != "bf16") bf16 = std::min(bf16, MixerStatus::kWarning);
  Json checks = Json::array();
  bool passed = true;
  for (const auto& [check, finding] : report.checks) {
    passed &= finding.status != MixerStatus::kFailed;
    checks.push_back({{"check", NameOf(check)},
                      {"status", NameOf(finding.status)},
                      {"detail", WithFileName(finding.detail, run.name)}});
  }
  Json json = {{"name", run.name},
               {"passed", passed},
               {"parameters", 0},
               {"mixer_parameters", report.first_layer.value_or(MixerCensus()).parameters},
               {"standard_parameters", StandardMixerParameters(run.spec.model)},
               {"has_map", report.has_map},
               {"checks", checks}};
  if (report.python_layers.empty()) return json;
  MixerCensus sum;
  for (const MixerCensus& layer : report.python_layers) {
    json["layer_parameters"].push_back(layer.parameters);
    sum.parameters += layer.parameters;
    sum.shared_start += layer.shared_start;
  }
  json["parameters"] = sum.parameters;
  json["shared_initial_values"] =
      sum.shared_start / static_cast<double>(report.python_layers.size());
  json["version"] = report.python_version;
  return json;
}

// Adds a cost of the Python layers, as their sum and for each. A variant can be trained without it,
// so a fault here fails no check.
void AddCost(const std::string& name, decltype(&PythonLayerFlops) measure, const NamedRun& run,
             const Kernels& kernels, Json& report) {
  try {
    const std::vector<double> terms = measure(run.spec.model, kernels);
    report[name] = std::accumulate(terms.begin(), terms.end(), 0.0);
    report["layer_" + name] = terms;
  } catch (const BadInput& error) {
    report[name + "_fault"] = WithFileName(error.what(), run.name);
  }
}

}  // namespace

int CheckCommand(std::span<char*> words) {
  const Arguments arguments(words, {"--kernels", "--device", "--threads"}, {});
  const std::vector<NamedRun> runs = ReadNamedRuns(arguments.path());
  // Its tensors are small, so that more threads would mostly wait for each other.
  constexpr int kMostThreads = 4;
  PrepareProcess(arguments.Has("--threads") ? std::stoi(arguments.Get("--threads"))
                                            : std::min(UsableCores(), kMostThreads));
  const auto kernels = MakeKernels(arguments.kernel_choice(),
                                   OpenDevice(arguments.Get("--device", "auto")), at::kFloat);
  std::optional<VariantChecker> checker;
  std::string folder;
  for (const NamedRun& run : runs) {
    if (!checker || run.folder != folder) checker.emplace(*kernels, ProbeScope::kAll);
    folder = run.folder;
    const bool is_python = run.spec.model.has_python();
    if (is_python) BeginGathering(folder);
    const MixerReport found = checker->Check(run.spec.model, run.evaluation_context);
    Json report = ReportToJson(run, found);
    if (is_python) {
      if (report["passed"].get<bool>()) {
        AddCost("flops", PythonLayerFlops, run, *kernels, report);
        if (found.checks.contains(MixerCheck::kDecoding))
          AddCost("cache_bytes", PythonLayerCacheBytes, run, *kernels, report);
      }
      const GatheredImports imports = EndGathering();
      report["modules"] = imports.modules;
      report["watched"] = imports.watched;
      // What it remembers, it does not run again, so the next model would lack those imports.
      if (!imports.modules.empty()) checker.reset();
    }
    std::cout << DumpJson(report) << '\n' << std::flush;
  }
  return kExitSuccess;
}

}  // namespace ablate
