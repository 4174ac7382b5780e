#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <span>
#include <utility>

#include "ablate/variants.h"
#include "client/commands/trial_runner.h"
#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/sweep/estimate.h"
#include "client/sweep/plan.h"
#include "client/usage/options.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

// An integer where one holds it, which is always for a model that can be trained.
Value Bytes(double amount) {
  if (amount >= 0x1p63) return amount;
  return static_cast<int64_t>(std::llround(amount));
}

// A run's estimate, and how much of it is known.
struct Cost : sweep::RunEstimate {
  bool has_size = true;  // The parameters, the disk and the micro-batch.
  bool has_work = true;  // The FLOPs, the memory and the cache, which no Python variant states.
};

// With adaptive seeds, whether the run starts only if a verdict needs it.
bool IsInReserve(const Submission& submission, const SweepRun& run) {
  return submission.design.seed_rule &&
         std::cmp_greater_equal(run.spec.seed, submission.design.seed_rule->min);
}

void PrintData(const Submission& submission, const std::vector<Cost>& estimates, Format format) {
  const std::vector<SweepRun>& runs = submission.runs;
  Table table{.columns = {"run", "variant", "placement", "seed", "grid", "layer_mixers",
                          "parameters", "parameters_vs_baseline", "steps", "tokens", "flops",
                          "prefill_flops", "activation_bytes", "memory_bytes", "cache_bytes",
                          "disk_bytes", "model_bytes", "micro_batch", "in_reserve"}};
  for (size_t i = 0; i < runs.size(); ++i) {
    const SweepRun& run = runs[i];
    const Cost& cost = estimates[i];
    const auto size = [&](Value value) { return cost.has_size ? std::move(value) : Value(); };
    const auto work = [&](Value value) { return cost.has_work ? std::move(value) : Value(); };
    table.rows.push_back({run.id.empty() ? Value() : run.id, run.labels.variant,
                          run.labels.placement, static_cast<int64_t>(run.spec.seed),
                          JsonText{run.labels.grid}, JsonText{run.labels.layer_mixers},
                          size(cost.parameters), size(cost.parameters_over_baseline),
                          run.spec.recipe.steps, cost.tokens, work(cost.flops),
                          work(cost.prefill_flops), work(Bytes(cost.activation_bytes)),
                          work(Bytes(cost.memory_bytes)), work(Bytes(cost.cache_bytes)),
                          size(Bytes(cost.disk_bytes)), size(Bytes(cost.model_bytes)),
                          size(MicroBatch(run.spec, run.execution)),
                          JsonText{DumpJson(IsInReserve(submission, run))}});
  }
  Print(table, format, std::cout);
}

// Without the runs in reserve, which come last and differ from the others in their seed alone.
void PrintReadable(const Submission& submission, const std::vector<Cost>& estimates) {
  const std::vector<SweepRun>& runs = submission.runs;
  const bool has_passes = std::ranges::any_of(runs, [](const SweepRun& run) {
    return MicroBatch(run.spec, run.execution) * run.execution.ranks < run.spec.recipe.batch;
  });
  const bool has_grid =
      std::ranges::any_of(runs, [](const SweepRun& run) { return run.labels.grid != "{}"; });
  const bool has_remainder = std::ranges::any_of(estimates, [](const Cost& cost) {
    return cost.has_size && cost.parameters_over_baseline != 0;
  });
  const bool has_ids = std::ranges::count(runs, "", &SweepRun::id) < std::ssize(runs);
  std::vector<std::vector<std::string>> rows = {
      {has_ids ? "run" : "", "variant", "placement", has_grid ? "grid" : "", "layer_mixers", "seed",
       "parameters", has_remainder ? "vs_baseline" : "", "flops", has_passes ? "micro_batch" : "",
       "activations", "memory", "cache", "disk"}};
  for (size_t i = 0; i < runs.size() && !IsInReserve(submission, runs[i]); ++i) {
    const SweepRun& run = runs[i];
    const Cost& cost = estimates[i];
    const auto size = [&](const std::string& text) { return cost.has_size ? text : "-"; };
    const auto work = [&](const std::string& text) { return cost.has_work ? text : "-"; };
    const int64_t remainder = cost.has_size ? cost.parameters_over_baseline : 0;
    rows.push_back(
        {has_ids && run.id.empty() ? "-" : run.id, run.labels.variant, run.labels.placement,
         GridLabel(run.labels.grid), LayerMap(run.labels.layer_mixers),
         std::to_string(run.spec.seed), size(WithCommas(cost.parameters)),
         remainder == 0 ? "" : (remainder > 0 ? "+" : "") + WithCommas(remainder),
         work(std::format("{:.2e}", cost.flops)),
         has_passes ? size(std::to_string(MicroBatch(run.spec, run.execution))) : "",
         work(ReadableBytes(cost.activation_bytes)), work(ReadableBytes(cost.memory_bytes)),
         work(ReadableBytes(cost.cache_bytes)), size(ReadableBytes(cost.disk_bytes))});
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
std::string TotalsOf(std::span<const Cost> estimates) {
  double flops = 0;
  double model_bytes = 0;
  for (const Cost& cost : estimates) {
    flops += cost.flops;
    model_bytes += cost.model_bytes;
  }
  std::string totals = Counted(std::ssize(estimates), "run");
  if (std::ranges::all_of(estimates, &Cost::has_work))
    totals += std::format(", {:.2e} FLOPs in all", flops);
  if (std::ranges::all_of(estimates, &Cost::has_size))
    totals += std::format(", {} of models to keep", ReadableBytes(model_bytes));
  return totals;
}

void NoteTotals(const sweep::SweepPlan& plan, std::span<const Cost> estimates) {
  const Submission& submission = plan.submission;
  if (!std::ranges::all_of(estimates, &Cost::has_work)) {
    Note("a Python variant states no FLOPs, memory or cache, so none are shown");
  }
  for (const Dataset& dataset : plan.datasets) {
    Note(std::format("data: {} training and {} validation tokens, in a vocabulary of {}",
                     WithCommas(dataset.train_tokens), WithCommas(dataset.validation_tokens),
                     WithCommas(dataset.vocabulary)));
  }
  if (const auto& evaluations = submission.runs.front().evaluations; !evaluations.empty()) {
    Note(std::format("eval: {} after each run", Counted(std::ssize(evaluations), "evaluation")));
  }
  const std::optional<SeedRule>& rule = submission.design.seed_rule;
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

constexpr CommandHelp kPlanHelp = {
    "plan", "Check a sweep file and list its runs with their costs",
    "Trains nothing and queues nothing. It runs no Python without --allow-code.",
    R"(  ablate plan sweep.yaml
  ablate plan sweep.yaml --set seeds=5 --format csv)"};

void PlanCommand(Arguments& arguments) {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  Format format = Format::kTable;
  bool allow_code = false;
  AddSweepFile(arguments, file, overrides);
  arguments.AddSwitch("--allow-code", "Runs Python variants, for their runs' ids and sizes",
                      allow_code);
  AddFormat(arguments, format);
  arguments.Parse();

  const sweep::SweepPlan plan =
      sweep::PreviewSweep(file, overrides, Note, [&](std::vector<sweep::Trial>& trials) {
        if (allow_code) JudgePythonVariants(trials);
      });
  const std::vector<SweepRun>& runs = plan.submission.runs;
  std::vector<Cost> estimates;
  estimates.reserve(runs.size());
  for (const SweepRun& run : runs) {
    const bool is_built_in = !run.spec.model.has_python();
    estimates.push_back(
        {sweep::Estimate(run.spec, run.execution), is_built_in || allow_code, is_built_in});
  }

  if (format == Format::kTable) {
    PrintReadable(plan.submission, estimates);
    std::cout.flush();
    Note(kLayerMapLegend);
    NoteTotals(plan, estimates);
  } else {
    PrintData(plan.submission, estimates, format);
    std::cout.flush();
  }
  if (!std::ranges::all_of(estimates, &Cost::has_size)) {
    Note(
        "No Python was run, so a Python variant's runs have no ids or sizes here. If you trust "
        "its code, pass --allow-code.");
  }
  if (!plan.missing.empty()) {
    Note("Before this sweep can run, and its runs have ids, fetch what it lacks:\n  " +
         hub::FetchCommand(plan.missing));
  }
}

const Subcommand kPlanCommand(Group::kSweeps, 3, kPlanHelp, PlanCommand);

}  // namespace
}  // namespace ablate
