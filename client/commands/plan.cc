#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include "ablate/probes.h"
#include "ablate/variants.h"
#include "client/commands/plan_tensors.h"
#include "client/commands/trial_runner.h"
#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/sweep/plan.h"
#include "client/sweep/plan_costs.h"
#include "client/usage/options.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/study/procedures/fewest_layers.h"
#include "common/study/procedures/procedure.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

// An integer where one holds it, which is always for a model that can be trained.
Value Bytes(double amount) {
  if (amount >= 0x1p63) return amount;
  return static_cast<int64_t>(std::llround(amount));
}

using RunCosts = std::vector<sweep::RunCost>;

void PrintData(const Submission& submission, const RunCosts& costs, const PlanTensors& tensors,
               Format format) {
  Table table{.columns = {"run",
                          "variant",
                          "placement",
                          "seed",
                          "grid",
                          "layer_mixers",
                          "parameters",
                          "parameters_vs_baseline",
                          "steps",
                          "tokens",
                          "flops",
                          "prefill_flops",
                          "activation_bytes",
                          "memory_bytes",
                          "cache_bytes",
                          "disk_bytes",
                          "model_bytes",
                          "micro_batch",
                          "in_reserve",
                          "arm",
                          "stage",
                          "tuned",
                          "ffn"}};
  for (size_t i = 0; i < costs.size(); ++i) {
    const SweepRun& run = submission.runs[i];
    const CellLabels& labels = run.labels;
    const sweep::RunCost& cost = costs[i];
    const auto size = [&](Value value) { return cost.has_size ? std::move(value) : Value(); };
    const auto length = [&](int64_t count) { return cost.has_length ? count : Value(); };
    const auto work = [&](double flops) { return cost.has_flops() ? flops : Value(); };
    const auto memory = [&](double bytes) { return cost.has_memory ? Bytes(bytes) : Value(); };
    table.rows.push_back({run.id.empty() ? Value() : run.id,
                          labels.variant,
                          labels.placement,
                          static_cast<int64_t>(run.spec.seed),
                          JsonText{labels.grid},
                          JsonText{labels.layer_mixers},
                          size(cost.parameters),
                          size(cost.parameters - cost.baseline_parameters),
                          length(run.spec.recipe.steps),
                          length(cost.tokens),
                          work(cost.flops),
                          work(cost.prefill_flops),
                          memory(cost.activation_bytes),
                          memory(cost.memory_bytes),
                          cost.has_cache() ? Bytes(cost.whole_cache_bytes()) : Value(),
                          size(Bytes(cost.disk_bytes)),
                          size(Bytes(cost.model_bytes)),
                          size(MicroBatch(run.spec, run.execution)),
                          JsonText{DumpJson(cost.in_reserve)},
                          labels.arm,
                          labels.stage,
                          JsonText{labels.tuned},
                          size(run.spec.model.ffn)});
  }
  AddTensorColumns(tensors, table);
  Print(table, format, std::cout);
}

struct PlanColumn {
  std::string heading;
  std::string text;
  bool is_needed = true;  // A column is shown if any row needs it.
};

// `first` is the first run at its grid point.
std::vector<PlanColumn> ReadableRow(const SweepRun& run, const sweep::RunCost& cost,
                                    const RunSpec& first) {
  const CellLabels& labels = run.labels;
  const auto size = [&](const std::string& text) { return cost.has_size ? text : "-"; };
  const auto memory = [&](double bytes) { return cost.has_memory ? ReadableBytes(bytes) : "-"; };
  const int64_t remainder = cost.has_size ? cost.parameters - cost.baseline_parameters : 0;
  const int64_t micro_batch = MicroBatch(run.spec, run.execution);
  const int64_t steps = run.spec.recipe.steps;
  return {{"run", run.id.empty() ? "-" : run.id, !run.id.empty()},
          {"arm", labels.arm, IsNamedArm(labels.arm, labels.variant, labels.placement)},
          {"variant", labels.variant},
          {"placement", labels.placement},
          {"grid", GridLabel(labels.grid), labels.grid != "{}"},
          {"tuning", GridLabel(labels.tuned), labels.is_tuned()},
          {"layer_mixers", LayerMap(labels.layer_mixers)},
          {"seed", std::to_string(run.spec.seed)},
          {"ffn", size(std::to_string(run.spec.model.ffn)), run.spec.model.ffn != first.model.ffn},
          {"parameters", size(WithCommas(cost.parameters))},
          {"vs_baseline", remainder == 0 ? "" : (remainder > 0 ? "+" : "") + WithCommas(remainder),
           remainder != 0},
          {"steps", cost.has_length ? WithCommas(steps) : "-", steps != first.recipe.steps},
          {"flops", cost.has_flops() ? std::format("{:.2e}", cost.flops) : "-"},
          {"micro_batch", size(std::to_string(micro_batch)),
           micro_batch * run.execution.ranks < run.spec.recipe.batch},
          {"activations", memory(cost.activation_bytes)},
          {"memory", memory(cost.memory_bytes)},
          {"cache", cost.has_cache() ? ReadableBytes(cost.whole_cache_bytes()) : "-"},
          {"disk", size(ReadableBytes(cost.disk_bytes))}};
}

// Without the runs in reserve.
void PrintReadable(const Submission& submission, const RunCosts& costs) {
  std::vector<std::vector<std::string>> rows(1);
  std::map<std::string, const RunSpec*> first_by_point;
  for (size_t i = 0; i < costs.size(); ++i) {
    if (costs[i].in_reserve) continue;
    const SweepRun& run = submission.runs[i];
    const RunSpec& first = *first_by_point.try_emplace(run.labels.point, &run.spec).first->second;
    const std::vector<PlanColumn> columns = ReadableRow(run, costs[i], first);
    rows.front().resize(columns.size());
    rows.emplace_back();
    for (size_t j = 0; j < columns.size(); ++j) {
      if (columns[j].is_needed) rows.front()[j] = columns[j].heading;
      rows.back().push_back(columns[j].text);
    }
  }
  for (std::vector<std::string>& row : rows) {
    for (size_t j = 0; j < row.size(); ++j) {
      if (rows.front()[j].empty()) row[j].clear();
    }
  }
  // The columns of text come before the seed.
  std::vector<Align> alignments(rows.front().size(), Align::kRight);
  std::fill_n(alignments.begin(), std::ranges::find(rows[0], "seed") - rows[0].begin(),
              Align::kLeft);
  for (const std::string& line : AlignColumns(std::move(rows), alignments)) {
    std::cout << line << '\n';
  }
}

void NoteLayerMaps(const Submission& submission) {
  Note(kLayerMapLegend);
  std::set<std::string_view> arms;
  for (const SweepRun& run : submission.runs) {
    if (!arms.insert(run.labels.arm).second) continue;
    const std::string key = LayerMapKey(run.labels.layer_mixers);
    if (!key.empty()) Note(std::format("in {}, {}", run.labels.arm, key));
  }
}

void NoteDesign(const Design& design) {
  if (design.against != Reference()) Note("against: " + NameOf(design.against));
  if (const std::optional<Tuning>& tuning = design.tuning) {
    Note(std::format(
        "tune: each arm tries {} as listed, and up to {} more values, from {:g} to {:g}, while its "
        "best is at an end. Its runs for the verdict follow, at that value.",
        tuning->key, kOutwardSteps, tuning->values.front(), tuning->values.back()));
  }
  if (const std::optional<Search>& search = design.search) {
    Note(std::format(
        "search: {} seeks few standard layers with which {} is within {:g} of the baseline, in at "
        "most {} trials for each layer. Its runs for the verdict follow, on the sweep's own seeds.",
        search->cells.front().labels.arm, search->metric, search->margin, kTrialsForEachLayer));
  }
  if (const std::optional<SeedRule>& rule = design.seed_rule) {
    Note(std::format("seeds: {} for every cell, and up to {} while its verdict on {} is open{}",
                     rule->min, rule->max, rule->metric,
                     rule->margin > 0 ? std::format(", with a margin of {}", rule->margin) : ""));
  }
}

void NoteTotals(const sweep::SweepPlan& plan, const RunCosts& costs) {
  const Submission& submission = plan.submission;
  if (!std::ranges::all_of(costs, &sweep::RunCost::has_memory)) {
    Note(std::ranges::all_of(costs, &sweep::RunCost::has_cache)
             ? "a Python variant states no memory, so none is shown"
             : "a Python variant states no memory, and has a cache only if `ablate check` shows "
               "one");
  }
  for (const Dataset& dataset : plan.datasets) {
    Note(std::format("data: {} training and {} validation tokens, in a vocabulary of {}",
                     WithCommas(dataset.train_tokens), WithCommas(dataset.validation_tokens),
                     WithCommas(dataset.vocabulary)));
  }
  if (const std::optional<Probe>& probe = submission.runs.front().spec.probe) {
    Note(std::format("data: fresh examples of {} at every step, and {} held out for {}",
                     probe->name, WithCommas(kHeldOutExamples), AccuracyMetric(probe->name)));
  }
  if (const auto& evaluations = submission.runs.back().evaluations; !evaluations.empty()) {
    Note(std::format("eval: {} after each run", Counted(std::ssize(evaluations), "evaluation")));
  }
  if (const std::string equal = sweep::DescribeWhatIsEqual(submission, costs); !equal.empty())
    Note(equal);
  NoteDesign(submission.design);

  // Such as "15 runs, 1.00e+12 FLOPs in all, 20 MB of models to keep".
  const auto note = [&](std::string_view bound, const sweep::TotalCost& total) {
    std::string line = std::format("{}: {}{}", submission.name, bound, Counted(total.runs, "run"));
    if (std::ranges::all_of(costs, &sweep::RunCost::has_flops))
      line += std::format(", {:.2e} FLOPs in all", total.flops);
    if (std::ranges::all_of(costs, &sweep::RunCost::has_size))
      line += std::format(", {} of models to keep", ReadableBytes(total.model_bytes));
    Note(line);
  };
  const sweep::CostRange range = sweep::CostRangeOf(submission, costs);
  note(submission.design.has_procedure() ? "at least " : "", range.least);
  if (submission.design.has_procedure()) note("at most ", range.most);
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
  const RunCosts costs = sweep::CostsOf(plan);
  const PlanTensors tensors = TensorsOfRuns(plan);
  if (format == Format::kTable) {
    PrintReadable(plan.submission, costs);
    std::cout.flush();
    NoteLayerMaps(plan.submission);
    NoteTensors(plan, tensors);
    NoteTotals(plan, costs);
  } else {
    PrintData(plan.submission, costs, tensors, format);
    std::cout.flush();
  }
  if (!std::ranges::all_of(costs, &sweep::RunCost::has_size)) {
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
