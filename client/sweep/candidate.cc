#include "client/sweep/candidate.h"

#include <algorithm>
#include <format>

#include "ablate/variants.h"
#include "ablate/version.h"
#include "client/sweep/estimate.h"
#include "client/sweep/pretrained.h"
#include "client/sweep/probe_section.h"
#include "client/sweep/resolve.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/study/placed_run.h"

namespace ablate::sweep {
namespace {

std::string NameOfCell(const Cell& cell, const Draft& draft) {
  if (cell.named != nullptr) return cell.named->name;
  return cell.is_baseline() ? std::string(kBaselineArm) : draft.variant + "/" + draft.placement;
}

void NoteRemainder(const Part& part, const MixerConfig& mixer, const ModelConfig& model,
                   Notes& notes) {
  const int64_t standard = StandardMixerParameters(model);
  const int64_t layers = std::ssize(mixer.layers);
  if (part.variant->is_python()) {
    if (mixer.python.parameters == layers * standard) return;
    notes.Add(
        std::format("{} has {} parameters in {} of {} layers, where standard attention has {}",
                    part.variant->name, WithCommas(mixer.python.parameters), layers, model.layers(),
                    WithCommas(layers * standard)));
    return;
  }
  const int64_t own = CostOf(VariantNamed(mixer.variant), model, 1, mixer.options).parameters;
  if (own == standard) return;
  notes.Add(std::format(
      "each {} layer has a remainder of {:+} parameters: {} against standard attention's {}",
      mixer.variant, own - standard, WithCommas(own), WithCommas(standard)));
}

// Else a sweep at a short context would seem to show that a window loses nothing.
void NoteIdleWindow(const MixerConfig& mixer, ModelConfig model, Notes& notes) {
  if (!VariantNamed(mixer.variant).sizes.contains("window")) return;
  model.mixer_configs = {mixer};
  const int64_t window = SizeOption(model, "window");
  if (window < model.context) return;
  notes.Add(std::format(
      "a window of {} covers all of model.context ({}), so {} trains as standard attention does; "
      "set options.{}.window lower",
      WithCommas(window), WithCommas(model.context), mixer.variant, mixer.variant));
}

void AddIfKnown(std::optional<double> cost, std::optional<double>& sum) {
  sum = cost && sum ? std::optional(*sum + *cost) : std::nullopt;
}

void AddMixers(const SweepFile& sweep, const Draft& draft, TrialList& trials, Candidate& candidate,
               Notes& notes) {
  RunSpec& spec = candidate.run.spec;
  RunFacts& facts = candidate.facts;
  int python_version = 0;
  for (const Part& part : draft.parts) {
    MixerConfig mixer = part.mixer;
    if (part.variant->is_python()) {
      const std::optional<PythonFacts>& found = trials.Of(draft, part).python;
      if (found) {
        mixer.python.parameters = found->parameters;
        mixer.python.modules = found->modules;
        python_version = std::max(python_version, found->version);
      } else {
        facts.has_size = false;
        candidate.python_files += part.variant->file + '\n';
      }
      AddIfKnown(found ? found->flops : std::nullopt, facts.python_flops);
      AddIfKnown(found ? found->cache_bytes : std::nullopt, facts.python_cache_bytes);
      if (const Setting* flops = draft.settings.Find("train.flops");
          flops && found && !found->flops) {
        flops->where.Fail(std::format(
            "the FLOPs of {} cannot be counted; give its Mixer a method flops(self, length)",
            part.variant->file));
      }
    }
    if (facts.has_size && !sweep.match) NoteRemainder(part, mixer, spec.model, notes);
    NoteIdleWindow(mixer, spec.model, notes);
    PlaceMixer(spec.model, std::move(mixer));
  }
  spec.variant_versions = VariantVersions(spec.model);
  if (python_version > 0) spec.variant_versions[std::string(kPythonVariant)] = python_version;
}

Recipe RecipeOf(const SweepFile& sweep, const std::string& arm, Settings settings,
                Candidate& candidate, Notes& notes) {
  const ModelConfig& model = candidate.run.spec.model;
  if (const Setting* flops = settings.Find("train.flops")) {
    const int64_t steps =
        StepsFor(flops->value, model, BatchOf(settings), candidate.facts.python_flops.value_or(0),
                 candidate.run.spec.probe);
    candidate.facts.has_length = candidate.facts.has_size;
    if (steps == 0 && candidate.facts.has_length) {
      flops->where.Fail(std::format(
          "train.flops ({:g}) is less than half a step of {}; raise it, or lower train.batch",
          flops->value.get<double>(), arm));
    }
    settings.Set({"train.steps", std::max<int64_t>(steps, 1), flops->where});
  }
  return ResolveRecipe(std::move(settings), sweep.where, model.context, notes);
}

CellLabels LabelsOf(const std::string& arm, const Draft& draft, const RunSpec& spec) {
  CellLabels labels = UsualLabels(draft.variant, draft.placement, draft.grid, spec);
  labels.arm = arm;
  std::vector<std::string> mixers(spec.model.layers());
  for (const Part& part : draft.parts) {
    for (const int64_t layer : part.mixer.layers) mixers[layer] = part.variant->name;
  }
  labels.layer_mixers = DumpJson(mixers);
  return labels;
}

void AddBudget(const SweepFile& sweep, const Draft& draft, TrialList& trials,
               Candidate& candidate) {
  const Settings& settings = draft.settings;
  Budget& budget = candidate.budget;
  if (sweep.match && candidate.facts.has_size) {
    budget.parameters = candidate.facts.baseline_parameters;
  }
  budget.flops = settings.Get<double>("train.flops").value_or(0);
  budget.names_warmup = settings.Find("train.warmup") != nullptr;
  budget.names_decay =
      settings.Find("train.decay") != nullptr && candidate.run.spec.recipe.schedule == "wsd";
  if (settings.Find("train.micro_batch") == nullptr) {
    budget.memory_bytes = settings.Get<double>("resources.memory").value_or(0);
  }
  if (const std::optional<PythonFacts>& found = trials.Of(draft, draft.parts.front()).python) {
    budget.python_parameters = found->layer_parameters;
    budget.python_flops = found->layer_flops;
    candidate.python_cache_bytes = found->layer_cache_bytes;
  }
}

}  // namespace

Candidate CandidateOf(const SweepFile& sweep, const Cell& cell, const Draft& draft,
                      const Dataset& dataset, int64_t baseline_parameters, TrialList& trials,
                      Notes& notes) {
  const std::string arm = NameOfCell(cell, draft);
  Candidate candidate{.facts = {.baseline_parameters = baseline_parameters}};
  RunSpec& spec = candidate.run.spec;
  spec = {.model = draft.shape, .dataset = dataset.digest, .numerics_version = kNumericsVersion};
  spec.model.vocabulary = ModelVocabulary(draft.settings, dataset.vocabulary);
  candidate.facts.pretrained = draft.settings.Pretrained();
  if (candidate.facts.pretrained) spec.model.init_from = candidate.facts.pretrained->digest();
  spec.probe = ResolveProbe(draft.settings);
  RequireProbeFits(draft.settings, spec);
  AddMixers(sweep, draft, trials, candidate, notes);
  if (sweep.match && candidate.facts.has_size) {
    try {
      spec.model.ffn = FfnFor(spec.model, baseline_parameters);
    } catch (const BadInput& error) {
      sweep.match->Fail(std::format("{} cannot be matched: {}", arm, error.what()));
    }
  }
  spec.recipe = RecipeOf(sweep, arm, draft.settings, candidate, notes);

  Execution& execution = candidate.run.execution;
  execution = ResolveExecution(draft.settings);
  const std::optional<double> memory = draft.settings.Get<double>("resources.memory");
  if (memory && candidate.facts.has_size) FitToMemory(spec, execution, *memory, notes);
  candidate.run.labels = LabelsOf(arm, draft, spec);
  if (IsSearched(candidate.run.labels)) AddBudget(sweep, draft, trials, candidate);
  return candidate;
}

int64_t TokensOfDraft(const SweepFile& sweep, const Draft& draft, int64_t vocabulary,
                      Notes& notes) {
  const int64_t batch = BatchOf(draft.settings);
  const int64_t step_tokens = batch * draft.shape.context;
  int64_t steps = 0;
  if (const std::optional<double> flops = draft.settings.Get<double>("train.flops")) {
    ModelConfig model = draft.shape;
    model.vocabulary = ModelVocabulary(draft.settings, vocabulary);
    for (const Part& part : draft.parts) PlaceMixer(model, part.mixer);
    steps = std::clamp<int64_t>(StepsFor(*flops, model, batch, 0), 1, kMaxTokens / step_tokens);
  } else {
    steps = ResolveRecipe(draft.settings, sweep.where, draft.shape.context, notes).steps;
  }
  ResolveExecution(draft.settings);
  return steps * step_tokens;
}

}  // namespace ablate::sweep
