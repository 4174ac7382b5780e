#include "client/commands/plan_tensors.h"

#include <algorithm>
#include <cstdint>
#include <format>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "client/commands/engine_call.h"
#include "client/data/pretrained_model.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/base/text/spelling.h"
#include "common/core/initial_weights.h"
#include "worker/agent/engine_command.h"

namespace ablate {
namespace {

constexpr std::string_view kLayersPrefix = "model.layers.";

TensorOrigins OriginsOf(const PretrainedModel& folder, const RunSpec& run,
                        const ModelOutline& outline) {
  const std::map<std::string, std::string> kept = KeptTensors(folder.layout(), run, outline);
  TensorOrigins origins;
  for (const auto& [name, tensor] : outline)
    (kept.contains(name) ? origins.kept : origins.added).push_back(name);
  for (const auto& [name, tensor] : folder.layout().tensors) {
    if (!kept.contains(name)) origins.left_out.push_back(name);
  }
  return origins;
}

std::string InBraces(const std::vector<std::string>& choices) {
  const bool is_plain = choices.size() == 1 && choices.front().find("..") == std::string::npos;
  return is_plain ? choices.front() : "{" + Join(choices, ",") + "}";
}

std::string PatternOfLayers(const std::set<int64_t>& layers) {
  std::vector<std::string> spans;
  for (const int64_t first : layers) {
    if (layers.contains(first - 1)) continue;
    int64_t last = first;
    while (layers.contains(last + 1)) ++last;
    spans.push_back(last == first ? std::to_string(first) : std::format("{}..{}", first, last));
  }
  return InBraces(spans);
}

void NoteNames(std::string_view heading, const std::vector<std::string>& names) {
  for (const std::string& pattern : TensorPatterns(names))
    Note(std::format("  {:<8}  {}", std::exchange(heading, ""), pattern));
}

}  // namespace

PlanTensors TensorsOfRuns(const sweep::SweepPlan& plan) {
  const std::vector<SweepRun>& runs = plan.submission.runs;
  std::map<std::string, std::vector<size_t>> runs_by_model;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (plan.facts[i].pretrained == nullptr || !plan.facts[i].has_size) continue;
    const RunSpec& spec = runs[i].spec;
    runs_by_model[Serialize(RunSpec{.model = spec.model,
                                    .recipe = {.steps = 1},
                                    .fixed_tokens = spec.fixed_tokens})]
        .push_back(i);
  }
  PlanTensors tensors(runs.size());
  if (runs_by_model.empty()) return tensors;
  try {
    FindEngine();
  } catch (const Error&) {
    Note("This machine has no ablate-engine, so the kept and the new tensors are not listed.");
    return tensors;
  }

  std::string input;
  for (const auto& [spec, places] : runs_by_model) input += spec + '\n';
  auto next = runs_by_model.begin();
  const ExitStatus status = RunEngine({"tensors", kEngineInput}, input, [&](std::string_view line) {
    if (next == runs_by_model.end()) return;
    const std::vector<size_t>& places = next++->second;
    const auto origins = std::make_shared<const TensorOrigins>(
        OriginsOf(*plan.facts[places.front()].pretrained, runs[places.front()].spec,
                  ParseModelOutline(line)));
    for (const size_t place : places) tensors[place] = origins;
  });
  if (next != runs_by_model.end())
    throw Error(std::format("the engine {} before it had listed the tensors", status.Describe()));
  return tensors;
}

void AddTensorColumns(const PlanTensors& tensors, Table& table) {
  if (std::ranges::count(tensors, nullptr) == std::ssize(tensors)) return;
  for (const auto& [column, names] : {std::pair("kept_tensors", &TensorOrigins::kept),
                                      std::pair("new_tensors", &TensorOrigins::added),
                                      std::pair("left_out_tensors", &TensorOrigins::left_out)}) {
    table.columns.emplace_back(column);
    for (size_t i = 0; i < tensors.size(); ++i)
      table.rows[i].push_back(tensors[i] ? JsonText{DumpJson(*tensors[i].*names)} : Value());
  }
}

void NoteTensors(const sweep::SweepPlan& plan, const PlanTensors& tensors) {
  std::set<const TensorOrigins*> seen;
  std::set<std::tuple<std::string, std::string, std::vector<std::string>, std::vector<std::string>>>
      said;
  std::set<std::string> arms;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const CellLabels& labels = plan.submission.runs[i].labels;
    // A search has a trial for each layer. Its run for the verdict has the variant in all of them.
    if (tensors[i] == nullptr || labels.stage == kSearchStage) continue;
    const bool is_first = arms.insert(labels.arm).second;
    if (!seen.insert(tensors[i].get()).second && !is_first) continue;
    const auto& [kept, added, left_out] = *tensors[i];
    const std::string dir = plan.facts[i].pretrained->dir().lexically_normal();
    if (!said.emplace(labels.arm, dir, kept, added).second) continue;
    Note(std::format("init_from: {}{}{} keeps {} of {}, and has {} new", labels.arm,
                     labels.placement == kSearchPlacement ? " without a standard layer" : "",
                     is_first || labels.grid == "{}" ? "" : " at " + GridLabel(labels.grid),
                     Counted(std::ssize(kept), "tensor"), dir, added.size()));
    NoteNames("kept", kept);
    NoteNames("new", added);
    NoteNames("left out", left_out);
  }
}

std::vector<std::string> TensorPatterns(const std::vector<std::string>& names) {
  std::vector<std::string> patterns;
  std::vector<std::string> others;
  std::map<std::string, std::set<int64_t>> layers_by_ending;
  for (const std::string_view name : names) {
    const size_t dot = name.find('.', kLayersPrefix.size());
    const std::optional<int64_t> layer =
        name.starts_with(kLayersPrefix) && dot != name.npos
            ? ParseNumber<int64_t>(name.substr(0, dot).substr(kLayersPrefix.size()))
            : std::nullopt;
    if (layer) {
      layers_by_ending[std::string(name.substr(dot + 1))].insert(*layer);
    } else {
      others.emplace_back(name);
    }
  }
  if (!others.empty()) patterns.push_back(Join(others, " "));

  // By their layers, and by the module that they are in, such as "mlp.".
  std::map<std::pair<std::set<int64_t>, std::string>, std::vector<std::string>> groups;
  for (const auto& [ending, layers] : layers_by_ending) {
    const size_t dot = ending.find('.');
    const bool is_nested = dot != ending.npos && ending.substr(dot) != ".weight";
    const size_t module = is_nested ? dot + 1 : 0;
    groups[{layers, ending.substr(0, module)}].push_back(ending.substr(module));
  }
  for (const auto& [group, endings] : groups) {
    patterns.push_back(std::format("{}{}.{}{}", kLayersPrefix, PatternOfLayers(group.first),
                                   group.second, InBraces(endings)));
  }
  return patterns;
}

}  // namespace ablate
