#include "client/commands/plan.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <span>
#include <utility>

#include "ablate/json.h"
#include "ablate/variants.h"
#include "client/commands/trial_runner.h"
#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "common/sweep/estimate.h"
#include "common/sweep/plan.h"
#include "common/sweep/spelling.h"

namespace ablate {
namespace {

// An integer where one holds it, which is always for a model that can be trained.
Value Bytes(double amount) {
  if (amount >= 0x1p63) return amount;
  return static_cast<int64_t>(std::llround(amount));
}

// With adaptive seeds, whether the run starts only if a verdict needs it.
bool IsInReserve(const Submission& submission, const SweepRun& run) {
  return submission.seed_rule && std::cmp_greater_equal(run.spec.seed, submission.seed_rule->min);
}

// A JSON list, in which a Python variant has its own name.
std::string NamedMixers(const SweepRun& run) {
  std::vector<std::string> mixers = run.spec.model.layer_mixers;
  std::ranges::replace(mixers, kPythonVariant, run.variant);
  return DumpJson(mixers);
}

void PrintData(const Submission& submission, const std::vector<RunEstimate>& estimates,
               Format format) {
  const std::vector<SweepRun>& runs = submission.runs;
  Table table{.columns = {"run", "variant", "placement", "seed", "grid", "layer_mixers",
                          "parameters", "parameters_vs_baseline", "steps", "tokens", "flops",
                          "prefill_flops", "activation_bytes", "memory_bytes", "cache_bytes",
                          "disk_bytes", "model_bytes", "micro_batch", "in_reserve"}};
  for (size_t i = 0; i < runs.size(); ++i) {
    const SweepRun& run = runs[i];
    const RunEstimate& cost = estimates[i];
    table.rows.push_back(
        {run.id.empty() ? Value() : run.id, run.variant, run.placement,
         static_cast<int64_t>(run.spec.seed), JsonText{run.grid}, JsonText{NamedMixers(run)},
         cost.parameters, cost.parameters_over_baseline, run.spec.recipe.steps, cost.tokens,
         cost.flops, cost.prefill_flops, Bytes(cost.activation_bytes), Bytes(cost.memory_bytes),
         Bytes(cost.cache_bytes), Bytes(cost.disk_bytes), Bytes(cost.model_bytes),
         MicroBatch(run.spec, run.execution), JsonText{DumpJson(IsInReserve(submission, run))}});
  }
  Print(table, format, std::cout);
}

// Without the runs in reserve, which come last and differ from the others in their seed alone.
void PrintReadable(const Submission& submission, const std::vector<RunEstimate>& estimates) {
  const std::vector<SweepRun>& runs = submission.runs;
  const bool has_passes = std::ranges::any_of(runs, [](const SweepRun& run) {
    return MicroBatch(run.spec, run.execution) * run.execution.ranks < run.spec.recipe.batch;
  });
  const bool has_grid = std::ranges::count(runs, "{}", &SweepRun::grid) < std::ssize(runs);
  const bool has_remainder =
      std::ranges::count(estimates, 0, &RunEstimate::parameters_over_baseline) < std::ssize(runs);
  std::vector<std::vector<std::string>> rows = {
      {runs.front().id.empty() ? "" : "run", "variant", "placement", has_grid ? "grid" : "",
       "layer_mixers", "seed", "parameters", has_remainder ? "vs_baseline" : "", "flops",
       has_passes ? "micro_batch" : "", "activations", "memory", "cache", "disk"}};
  for (size_t i = 0; i < runs.size() && !IsInReserve(submission, runs[i]); ++i) {
    const SweepRun& run = runs[i];
    const RunEstimate& cost = estimates[i];
    const int64_t remainder = cost.parameters_over_baseline;
    rows.push_back({run.id, run.variant, run.placement, GridLabel(run.grid),
                    LayerMap(DumpJson(run.spec.model.layer_mixers)), std::to_string(run.spec.seed),
                    sweep::WithCommas(cost.parameters),
                    remainder == 0 ? "" : (remainder > 0 ? "+" : "") + sweep::WithCommas(remainder),
                    std::format("{:.2e}", cost.flops),
                    has_passes ? std::to_string(MicroBatch(run.spec, run.execution)) : "",
                    ReadableBytes(cost.activation_bytes), ReadableBytes(cost.memory_bytes),
                    ReadableBytes(cost.cache_bytes), ReadableBytes(cost.disk_bytes)});
  }
  // The columns of text come before the seed.
  std::vector<Align> alignments(rows.front().size(), Align::kRight);
  std::fill_n(alignments.begin(), std::ranges::find(rows[0], "seed") - rows[0].begin(),
              Align::kLeft);
  for (const std::string& line : AlignColumns(std::move(rows), alignments)) {
    std::cout << line << '\n';
  }
}

// Such as "15 runs, 1.00e+12 FLOPs in all, 20 MB of models to keep".
std::string TotalsOf(std::span<const RunEstimate> estimates) {
  double flops = 0;
  double model_bytes = 0;
  for (const RunEstimate& estimate : estimates) {
    flops += estimate.flops;
    model_bytes += estimate.model_bytes;
  }
  return std::format("{}, {:.2e} FLOPs in all, {} of models to keep",
                     Counted(std::ssize(estimates), "run"), flops, ReadableBytes(model_bytes));
}

void NoteTotals(const SweepPlan& plan, std::span<const RunEstimate> estimates) {
  const Submission& submission = plan.submission;
  const auto has_code = [](const SweepRun& run) { return !run.spec.model.python.source.empty(); };
  if (std::ranges::any_of(submission.runs, has_code)) {
    Note("a Python variant's FLOPs and activations are taken to be standard attention's");
  }
  for (const Dataset& dataset : plan.datasets) {
    Note(std::format("data: {} training and {} validation tokens, in a vocabulary of {}",
                     sweep::WithCommas(dataset.train_tokens),
                     sweep::WithCommas(dataset.validation_tokens),
                     sweep::WithCommas(dataset.vocabulary)));
  }
  if (const auto& evaluations = submission.runs.front().evaluations; !evaluations.empty()) {
    Note(std::format("eval: {} after each run", Counted(std::ssize(evaluations), "evaluation")));
  }
  const std::optional<SeedRule>& rule = submission.seed_rule;
  if (!rule) {
    Note(std::format("{}: {}", submission.name, TotalsOf(estimates)));
    return;
  }
  Note(std::format("seeds: {} for every cell, and up to {} while its verdict on {} is open{}",
                   rule->min, rule->max, rule->metric,
                   rule->margin > 0 ? std::format(", with a margin of {}", rule->margin) : ""));
  Note(std::format("{}: at least {}", submission.name,
                   TotalsOf(estimates.first(estimates.size() / rule->max * rule->min))));
  Note(std::format("{}: at most {}", submission.name, TotalsOf(estimates)));
}

}  // namespace

void PlanCommand(const PlanOptions& options) {
  const SweepPlan plan = PreviewSweep(options.file, options.overrides, Note, JudgePythonVariants);
  const std::vector<SweepRun>& runs = plan.submission.runs;
  std::vector<RunEstimate> estimates;
  estimates.reserve(runs.size());
  for (const SweepRun& run : runs) estimates.push_back(Estimate(run.spec, run.execution));

  if (options.format == Format::kTable) {
    PrintReadable(plan.submission, estimates);
    std::cout.flush();
    Note(kLayerMapLegend);
    NoteTotals(plan, estimates);
  } else {
    PrintData(plan.submission, estimates, options.format);
    std::cout.flush();
  }
  if (!plan.missing.empty()) {
    Note("Before this sweep can run, and its runs have ids, fetch what it lacks:\n  " +
         hub::FetchCommand(plan.missing));
  }
}

}  // namespace ablate
