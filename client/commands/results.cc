#include "client/commands/results.h"

#include <iostream>

#include "client/access/sweep_results.h"
#include "client/render/pivot.h"
#include "client/render/scale.h"
#include "client/usage/options.h"

namespace ablate {
namespace {

void Print(const Sheet& sheet, Markup markup) {
  if (markup == Markup::kTerminal) std::cout << ToTerminal(sheet);
  if (markup == Markup::kMarkdown) std::cout << ToMarkdown(sheet);
  if (markup == Markup::kLatex) std::cout << ToLatex(sheet);
  std::cout.flush();
}

void Print(const Pivot& pivot, const ResultsOptions& options) {
  if (options.format == Format::kTable) {
    Print(PivotSheet(pivot), options.markup);
  } else {
    Print(PivotTable(pivot), options.format, std::cout);
  }
}

void PrintScale(const Comparison& comparison, const ResultsOptions& options) {
  const std::vector<Scaling> scalings = RequireScalings(comparison);
  if (options.format == Format::kTable) {
    Print(ScaleSheet(comparison, scalings), options.markup);
  } else {
    Print(ScaleTable(comparison, scalings), options.format, std::cout);
  }
}

void AddLayoutAndFormat(Arguments& arguments, ResultsOptions& options) {
  const auto take_layout = [&options](const std::string& name) {
    if (name == "grid") options.layout = Layout::kGrid;
    if (name == "paper") options.layout = Layout::kPaper;
    if (name == "scale") options.layout = Layout::kScale;
  };
  arguments.AddChoice("--layout", "list (the default), grid, paper or scale",
                      {"list", "grid", "paper", "scale"}, take_layout, "NAME");
  const auto take_format = [&options](const std::string& name) {
    if (name == "json") options.format = Format::kJson;
    if (name == "csv") options.format = Format::kCsv;
    if (name == "markdown") options.markup = Markup::kMarkdown;
    if (name == "latex") options.markup = Markup::kLatex;
  };
  arguments.AddChoice("--format", "table (the default), json, csv, markdown or latex",
                      {"table", "json", "csv", "markdown", "latex"}, take_format, "NAME");
}

constexpr CommandHelp kResultsHelp = {
    "results", "Compare the arms of a sweep with the baseline or each other",
    R"(For each arm and grid point: the mean over its seeds, and the difference from
the baseline of the same seed, with 95% t intervals. A verdict is better or
worse by a paired t test with Holm's adjustment, equivalent if the difference
lies within --margin, and else unresolved, with the number of seeds that would
probably settle it. A probe's accuracy has the sign-flip test in place of the t
test. The sweep need not have ended.

An arm is baseline, VARIANT/PLACEMENT or a name under `arms`. With --against
KEY=VALUE, each arm is judged against itself at that value of the grid.

With adaptive seeds the test is group-sequential, and the metric and the margin
are by default those of the sweep file.

The grid layout is variants by placements. The paper layout is uniform, hybrid
and skipped variants by tasks. The scale layout says how each arm's difference
changes up the sweep's ladder.)",
    R"(  ablate results quickstart --margin 0.05
  ablate results quickstart --against mlp/even
  ablate results rates --against train.lr=1e-3
  ablate results quickstart --metric val_loss_skip --format csv
  ablate results ladder --layout scale
  ablate results quickstart --layout paper --format latex)"};

void ResultsCommand(Arguments& arguments) {
  ResultsOptions options;
  arguments.Add(SweepName(), options.sweep);
  AddQuestion(arguments, options.question);
  AddLayoutAndFormat(arguments, options);
  AddSource(arguments, options.source);
  arguments.Parse();

  const Question& question = options.question;
  if (options.layout == Layout::kPaper && (!question.metric.empty() || question.margin)) {
    throw BadInput("--layout paper shows every task; leave out --metric and --margin");
  }
  if (options.layout == Layout::kScale && question.margin) {
    throw BadInput("--layout scale tests no equivalence; leave out --margin");
  }
  PrintResults(options);
}

const Subcommand kResultsCommand(Group::kSweeps, 6, kResultsHelp, ResultsCommand);

}  // namespace

void AddQuestion(Arguments& arguments, Question& question) {
  constexpr double kMaxMargin = 1e15;
  arguments.Add({"--metric", "NAME", "What to compare; by default val_loss, or a probe's accuracy"},
                question.metric);
  arguments.AddNumber({"--margin", "X", "A difference in it too small to matter"}, question.margin,
                      0, kMaxMargin);
  arguments.Add({"--against", "ARM", "Judges against this arm, or a grid's KEY=VALUE"},
                question.selection.against);
  arguments.Add({"--only", "KEY=VALUE", "Leaves out the grid's other values of KEY"},
                question.selection.only);
}

void PrintResults(const ResultsOptions& options) {
  const SweepResults results(OpenReader(options.source), options.sweep, options.question.selection);
  if (options.layout == Layout::kPaper) {
    const auto compare = [&](const std::string& metric) { return results.Compare(metric); };
    const Pivot pivot = PaperPivot(results.Metrics(), compare);
    if (pivot.columns.empty()) results.ChooseMetric("val_loss");  // It throws the reason.
    Print(pivot, options);
    return;
  }
  const Comparison comparison =
      results.Compare(results.ChooseMetric(options.question.metric), options.question.margin);
  if (options.layout == Layout::kGrid) {
    Print(GridPivot(comparison), options);
  } else if (options.layout == Layout::kScale) {
    PrintScale(comparison, options);
  } else if (options.format != Format::kTable) {
    Print(ListTable(comparison), options.format, std::cout);
  } else if (options.markup == Markup::kTerminal) {
    Sheet sheet = NarrowListSheet(comparison);
    if (HasLadder(comparison))
      sheet.notes.emplace_back("ablate results --layout scale has the trends up the ladder");
    Print(sheet, options.markup);
  } else {
    Print(ListSheet(comparison), options.markup);
  }
}

}  // namespace ablate
