#include "client/commands/trial_runner.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <optional>
#include <sstream>

#include "client/commands/engine_call.h"
#include "client/data/cache.h"
#include "client/data/dataset.h"
#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/sweep/notes.h"
#include "common/base/cache_directory.h"
#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "worker/agent/engine_command.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Why this machine cannot check, or nothing if it can.
std::optional<std::string> LackOfEngine() {
  try {
    FindEngine();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

void RequireEngineFor(const sweep::Trial& trial) {
  if (const std::optional<std::string> lack = LackOfEngine()) {
    throw Error(std::format("checking {} needs the engine{} on this machine, but {}", trial.variant,
                            trial.file.empty() ? "" : " and its Python", *lack));
  }
}

// scripts/ablate names a program that installs Python, so that only those who need it wait for it.
void SetUpPythonFor(const std::vector<sweep::Trial>& trials) {
  if (std::ranges::all_of(trials, [](const auto& trial) { return trial.file.empty(); })) return;
  // NOLINTNEXTLINE(bugprone-command-processor): Ctrl-C must reach all that the set-up starts.
  static const int status = std::system(R"("${ABLATE_PYTHON_SETUP:-true}" >&2)");
  if (status != 0) throw Error("the set-up of Python, which a variant needs, did not finish");
}

// Where its file's neighbours are, as for `python FILE`. Empty for a built-in variant.
std::string FolderOf(const sweep::Trial& trial) {
  return trial.file.empty() ? "" : fs::weakly_canonical(fs::absolute(trial.file)).parent_path();
}

// Of the engine's verdict, or of a pass.
sweep::PythonFacts ParsePythonFacts(const Json& json) {
  const auto number = [&](const char* name) {
    const Json value = json.value(name, Json());
    return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
  };
  return {.parameters = json.value("parameters", int64_t{0}),
          .modules = json.value("modules", Json::object()),
          .version = json.value("version", 1),
          .flops = number("flops"),
          .cache_bytes = number("cache_bytes"),
          .layer_parameters = json.value("layer_parameters", std::vector<int64_t>()),
          .layer_flops = json.value("layer_flops", std::vector<double>()),
          .layer_cache_bytes = json.value("layer_cache_bytes", std::vector<double>())};
}

// As in TrialResult::watched.
std::string StateOfWatched(const std::string& name) {
  if (name.starts_with('$')) return std::getenv(name.substr(1).c_str()) == nullptr ? "" : "set";
  return fs::exists(name) ? DigestOfFile(name) : "";
}

// A pass holds for one build of the engine, which has the checks and the built-in variants, and
// while a Python variant would import and read the same.
class TrialPasses {
 public:
  TrialPasses() : engine_(Stamp(DefaultCacheDirectory(), {FindEngine()}).name()) {}

  // Nothing unless the trial has passed.
  std::optional<sweep::PythonFacts> Recall(const sweep::Trial& trial) const {
    try {
      const Json pass = ReadJsonFile(PathOf(trial));
      for (const auto& [name, state] : pass.at("watched").items()) {
        if (state != StateOfWatched(name)) return std::nullopt;
      }
      return ParsePythonFacts(pass);
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  void Store(const sweep::Trial& trial, const TrialResult& result) const {
    const fs::path path = PathOf(trial);
    std::error_code ignored;
    try {
      fs::create_directories(path.parent_path(), ignored);
      if (!result.passed) {
        fs::remove(path, ignored);
        return;
      }
      const auto number = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
      WriteFileAtomically(path, DumpJson({{"parameters", result.python.parameters},
                                          {"modules", result.python.modules},
                                          {"version", result.python.version},
                                          {"flops", number(result.python.flops)},
                                          {"cache_bytes", number(result.python.cache_bytes)},
                                          {"layer_parameters", result.python.layer_parameters},
                                          {"layer_flops", result.python.layer_flops},
                                          {"layer_cache_bytes", result.python.layer_cache_bytes},
                                          {"watched", result.watched}}));
    } catch (const Error&) {
      return;  // The trial is run again next time.
    }
  }

 private:
  fs::path PathOf(const sweep::Trial& trial) const {
    const char* python = std::getenv("ABLATE_PYTHON");
    // A Python variant may name a path from the working folder.
    const std::string folders =
        trial.file.empty() ? "" : FolderOf(trial) + " " + fs::current_path().string();
    return DefaultCacheDirectory() / "checks/v2" /
           DigestOf(std::format("{} {} {} {} {} {}", engine_, trial.device, Serialize(trial.spec),
                                trial.evaluation_context, python == nullptr ? "" : python,
                                folders));
  }

  std::string engine_;
};

TrialResult ParseTrialResult(std::string_view line) {
  const Json verdict = ParseJson(line, "the engine's verdict");
  TrialResult result{.passed = verdict.at("passed"),
                     .mixer_parameters = verdict.value("mixer_parameters", int64_t{0}),
                     .standard_parameters = verdict.value("standard_parameters", int64_t{0}),
                     .python = ParsePythonFacts(verdict),
                     .flops_fault = verdict.value("flops_fault", ""),
                     .cache_fault = verdict.value("cache_bytes_fault", ""),
                     .watched = verdict.value("watched", Json::object())};
  if (verdict.contains("shared_initial_values"))
    result.shared_initial_values = verdict["shared_initial_values"].get<double>();
  for (const Json& check : verdict.at("checks")) {
    result.checks.push_back({check.at("check"), check.at("status"), check.at("detail")});
  }
  return result;
}

// Has one engine go on from the first trial without a result, while they are for one device.
void ContinueTrials(const std::vector<sweep::Trial>& trials, std::vector<TrialResult>& results) {
  // A sweep for GPUs may be submitted from a machine that has none.
  const auto device_of = [](const sweep::Trial& trial) {
    return trial.device == "cpu" ? "cpu" : "auto";
  };
  const std::string device = device_of(trials[results.size()]);
  std::string input;
  size_t end = results.size();
  for (; end < trials.size() && device_of(trials[end]) == device; ++end) {
    const sweep::Trial& trial = trials[end];
    input += DumpJson({{"name", trial.file.empty() ? trial.variant : trial.file},
                       {"folder", FolderOf(trial)},
                       {"evaluation_context", trial.evaluation_context},
                       {"spec", ParseJson(Serialize(trial.spec), "a trial")}}) +
             '\n';
  }
  const ExitStatus status =
      RunEngine({"check", kEngineInput, "--device", device}, input,
                [&](std::string_view line) { results.push_back(ParseTrialResult(line)); });
  if (results.size() >= end) return;
  if (status.signal == 0 && status.code != kExitSuccess) {
    throw Error(std::format("the engine {} before it had checked {}", status.Describe(),
                            trials[results.size()].variant));
  }
  results.push_back(
      {.checks = {{"engine", "failed", "it " + status.Describe() + " in this check"}}});
}

std::string RefusalOf(const sweep::Trial& trial, const TrialResult& result) {
  std::vector<CheckOutcome> failed = result.checks;
  std::erase_if(failed, [](const CheckOutcome& check) { return check.status != "failed"; });
  return std::format(
      "{}{} fails its check, so no run of the sweep can start:\n{}`ablate check` "
      "tests a variant by itself.",
      trial.file.empty() ? "" : trial.file + ": ", TrialLabel(trial), DescribeChecks(failed));
}

void JudgeTrials(std::vector<sweep::Trial>& trials, bool with_built_in) {
  SetUpPythonFor(trials);
  std::optional<TrialPasses> passes;
  std::vector<size_t> places;
  std::vector<sweep::Trial> open;
  std::vector<std::string> names;
  for (size_t i = 0; i < trials.size(); ++i) {
    sweep::Trial& trial = trials[i];
    if (trial.file.empty() && !with_built_in) continue;
    if (!passes) {
      RequireEngineFor(trial);
      passes.emplace();
    }
    if (std::optional<sweep::PythonFacts> facts = passes->Recall(trial)) {
      if (!trial.file.empty()) trial.python = std::move(facts);
      continue;
    }
    places.push_back(i);
    open.push_back(trial);
    if (std::ranges::count(names, trial.variant) == 0) names.push_back(trial.variant);
  }
  if (open.empty()) return;

  Note(std::format("Checking {}.", Join(names)));
  const std::vector<TrialResult> results = RunTrials(open);
  sweep::Notes warnings(Note);
  for (size_t i = 0; i < open.size(); ++i) {
    if (!results[i].passed) throw BadInput(RefusalOf(open[i], results[i]));
    for (const CheckOutcome& check : results[i].checks) {
      if (check.status != "warning") continue;
      warnings.Add(std::format("Warning: {}, {}: {}", open[i].variant, check.check, check.detail));
    }
    if (!open[i].file.empty()) trials[places[i]].python = results[i].python;
  }
}

}  // namespace

std::vector<TrialResult> RunTrials(const std::vector<sweep::Trial>& trials) {
  RequireEngineFor(trials.at(0));
  SetUpPythonFor(trials);
  const TrialPasses passes;
  std::vector<TrialResult> results;
  while (results.size() < trials.size()) ContinueTrials(trials, results);
  for (size_t i = 0; i < trials.size(); ++i) passes.Store(trials[i], results[i]);
  return results;
}

std::string TrialLabel(const sweep::Trial& trial) {
  const std::string grid = GridLabel(trial.grid);
  return std::format("{} {}{}{}", trial.variant, trial.placement, grid.empty() ? "" : " ", grid);
}

std::string DescribeChecks(const std::vector<CheckOutcome>& checks) {
  std::vector<std::vector<std::string>> rows;
  for (const CheckOutcome& check : checks) {
    std::istringstream lines(check.detail);
    std::string line;
    std::getline(lines, line);
    rows.push_back({check.check, check.status == "failed" ? "FAILED" : check.status, line});
    while (std::getline(lines, line)) rows.push_back({"", "", line});
  }
  std::string text;
  for (const std::string& line :
       AlignColumns(std::move(rows), {Align::kLeft, Align::kLeft, Align::kLeft})) {
    text += std::format("  {}\n", line);
  }
  return text;
}

void JudgeAllVariants(std::vector<sweep::Trial>& trials) {
  const bool has_engine = !LackOfEngine();
  JudgeTrials(trials, has_engine);
  if (!has_engine && !trials.empty()) {
    Note("This machine has no ablate-engine, so the built-in variants are not checked here.");
  }
}

void JudgePythonVariants(std::vector<sweep::Trial>& trials) {
  JudgeTrials(trials, /*with_built_in=*/false);
}

}  // namespace ablate
