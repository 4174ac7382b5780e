#include <algorithm>
#include <format>
#include <iostream>
#include <optional>

#include "client/commands/trial_runner.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/render/wording.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

std::string ParameterRemark(const TrialResult& result) {
  const int64_t excess = result.mixer_parameters - result.standard_parameters;
  const std::string count = WithCommas(result.mixer_parameters) + " in a layer";
  if (excess == 0) return count + ", as in standard attention";
  return std::format(
      "{}, against standard attention's {} ({:+.1f}%)", count,
      WithCommas(result.standard_parameters),
      100 * static_cast<double>(excess) / static_cast<double>(result.standard_parameters));
}

std::string PairingRemark(double share) {
  return std::format("it shares {:.0f}% of standard attention's initial values{}", 100 * share,
                     share < kFewSharedValues ? std::format("\n{}", kFewSharedRemark) : "");
}

std::string CacheRemark(const TrialResult& result) {
  if (const std::optional<double> bytes = result.python.cache_bytes)
    return ReadableBytes(*bytes) + " in its layers for one sequence, in half precision";
  if (result.cache_fault.empty())
    return "not known; give the Mixer a method decode_step(self, x, cache)";
  return "not known until a run measures it\n" + result.cache_fault;
}

// It has none if the variant could not be built.
bool HasCounts(const TrialResult& result) {
  return result.standard_parameters > 0 && (result.passed || result.mixer_parameters > 0);
}

void PrintTrial(const sweep::Trial& trial, const TrialResult& result) {
  const ModelConfig& model = trial.spec.model;
  const std::string options =
      model.mixer_configs.empty() ? "" : GridLabel(model.mixer_configs[0].options);
  std::cout << Printable(std::format("{}{}: layers {}, hidden {}, {}{}, context {}, {}",
                                     trial.variant, options.empty() ? "" : " (" + options + ")",
                                     LayerMap(DumpJson(model.layer_mixers)), model.hidden,
                                     Counted(model.heads, "head"),
                                     model.kv_heads == model.heads
                                         ? ""
                                         : std::format(", kv_heads {}", model.kv_heads),
                                     model.context, trial.spec.recipe.precision))
            << '\n';
  std::vector<CheckOutcome> rows = result.checks;
  if (HasCounts(result)) rows.push_back({"parameters", "", ParameterRemark(result)});
  if (const std::optional<double> share = result.shared_initial_values)
    rows.push_back({"pairing", "", PairingRemark(*share)});
  if (const std::optional<double> flops = result.python.flops) {
    rows.push_back(
        {"flops", "", std::format("{:.3g} in its layers' forward pass over one sequence", *flops)});
  } else if (!result.flops_fault.empty()) {
    rows.push_back(
        {"flops", "",
         "not known; give the Mixer a method flops(self, length)\n" + result.flops_fault});
  }
  if (result.passed && !trial.file.empty()) rows.push_back({"cache", "", CacheRemark(result)});
  if (!result.python.modules.empty()) {
    std::vector<std::string> paths;
    paths.reserve(result.python.modules.size());
    for (const auto& [path, text] : result.python.modules) paths.push_back(path);
    rows.push_back({"imports", "", "its runs also carry " + Join(paths)});
  }
  std::cout << DescribeChecks(rows) << '\n';
}

Table ChecksTable(const std::vector<sweep::Trial>& trials,
                  const std::vector<TrialResult>& results) {
  Table table{.columns = {"variant", "placement", "grid", "check", "status", "detail",
                          "mixer_parameters", "standard_parameters", "shared_initial_values"}};
  for (size_t i = 0; i < trials.size(); ++i) {
    const TrialResult& result = results[i];
    for (const CheckOutcome& check : result.checks) {
      table.rows.push_back({trials[i].variant, trials[i].placement, JsonText{trials[i].grid},
                            check.check, check.status, check.detail,
                            HasCounts(result) ? Value(result.mixer_parameters) : Value(),
                            HasCounts(result) ? Value(result.standard_parameters) : Value(),
                            NumberOrNull(result.shared_initial_values)});
    }
  }
  return table;
}

constexpr CommandHelp kCheckHelp = {
    "check", "Test a variant for leaks, wrong gradients and other faults",
    R"(Tests that no position sees a later one or another sequence, the gradients,
determinism, bf16 and decoding, and counts the parameters. The exit code is 1 if
a check fails; `run` and `submit` refuse such a variant. A .py file is run as it
is. The model is a small one, unless --sweep or --set gives another.)",
    R"(  ablate check nonapprox --set model.preset=70m
  ablate check examples/mixers/sliding_window.py --option window=8
  ablate check my_mixer.py --sweep sweep.yaml)"};

int CheckCommand(Arguments& arguments) {
  std::string variant;
  std::vector<std::string> variant_options;
  std::filesystem::path sweep_file;
  std::vector<std::string> overrides;
  Format format = Format::kTable;
  arguments.Add(Positional("VARIANT", "A variant's name, or a .py file"), variant);
  arguments.Add({"--option", "NAME=VALUE", "An option of the variant; may be repeated"},
                variant_options);
  arguments.Add({"--sweep", "FILE", "Tests it in each model of this sweep"}, sweep_file);
  arguments.Add({"--set", "KEY=VALUE", "Overrides a setting; may be repeated"}, overrides);
  AddFormat(arguments, format);
  arguments.Parse();

  for (const std::string& option : variant_options) {
    if (option.find('=') == option.npos) {
      throw BadInput(
          std::format("--option needs NAME=VALUE, as in window=8, not {}", Quote(option)));
    }
  }
  const std::vector<sweep::Trial> trials =
      sweep::TrialsOfVariant(variant, sweep_file, overrides, variant_options);
  const std::vector<TrialResult> results = RunTrials(trials);
  const int64_t failed = std::ranges::count(results, false, &TrialResult::passed);
  if (format == Format::kTable) {
    for (size_t i = 0; i < trials.size(); ++i) PrintTrial(trials[i], results[i]);
    std::cout << trials.front().variant << (failed == 0 ? " passes" : " fails");
    if (trials.size() > 1) {
      std::cout << std::format(" in {} of {} models", failed == 0 ? std::ssize(trials) : failed,
                               trials.size());
    }
    std::cout << ".\n";
  } else {
    Print(ChecksTable(trials, results), format, std::cout);
  }
  return failed == 0 ? kExitSuccess : kExitFailure;
}

const Subcommand kCheckCommand(Group::kModels, 6, kCheckHelp, CheckCommand);

}  // namespace
}  // namespace ablate
