#include "client/commands/results.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "client/access/sweep_results.h"
#include "client/render/excerpt.h"
#include "client/render/pivot.h"
#include "client/render/scale.h"
#include "client/usage/options.h"

namespace ablate {
namespace {

void Print(const Sheet& sheet, const ResultsOptions& options) {
  if (options.markup == Markup::kTerminal) std::cout << ToTerminal(sheet);
  if (options.markup == Markup::kMarkdown) std::cout << ToMarkdown(sheet);
  if (options.markup == Markup::kLatex) std::cout << ToLatex(sheet, options.label);
  std::cout.flush();
}

void Print(const Pivot& pivot, const ResultsOptions& options) {
  if (options.format == Format::kTable) {
    Print(PivotSheet(pivot, options.markup != Markup::kTerminal), options);
  } else {
    Print(PivotTable(pivot), options.format, std::cout);
  }
}

// With the arms and the names that the user has chosen.
Comparison AsShown(Comparison whole, const ResultsOptions& options,
                   std::vector<Scaling>* scalings = nullptr) {
  whole.advises = options.markup != Markup::kLatex;
  NameArms(whole, options.names);
  const auto is_chosen = OfArms(whole, options.arms);
  return Excerpt(std::move(whole), is_chosen, scalings);
}

void PrintScale(Comparison whole, const ResultsOptions& options) {
  std::vector<Scaling> scalings = RequireScalings(whole);
  const Comparison comparison = AsShown(std::move(whole), options, &scalings);
  if (scalings.empty()) throw BadInput("the reference has no trend; name another arm with --arm");
  if (options.format == Format::kTable) {
    Print(ScaleSheet(comparison, scalings), options);
  } else {
    Print(ScaleTable(comparison, scalings), options.format, std::cout);
  }
}

void PrintPaper(const SweepResults& results, ResultsOptions options) {
  const std::vector<std::string> metrics = results.Metrics();
  std::vector<std::pair<std::string, std::string>> headings;
  std::erase_if(options.names, [&](const std::string& name) {
    const size_t equals = name.find('=');
    if (equals == std::string::npos || std::ranges::count(metrics, name.substr(0, equals)) == 0)
      return false;
    headings.emplace_back(name.substr(0, equals), name.substr(equals + 1));
    return true;
  });
  const auto compare = [&](const std::string& metric) {
    return AsShown(results.Compare(metric), options);
  };
  Pivot pivot = PaperPivot(metrics, compare, options.with_skip || options.format != Format::kTable);
  if (pivot.columns.empty()) results.ChooseMetric("val_loss");  // It throws the reason.
  for (const auto& [metric, heading] : headings) NameColumn(pivot, metric, heading);
  Print(pivot, options);
}

void AddTableOptions(Arguments& arguments, ResultsOptions& options) {
  arguments.Add({"--arm", "ARM", "Shows only these arms or variants, and the reference"},
                options.arms);
  arguments.Add({"--name", "ARM=TEXT", "What to call an arm, a variant or a column of paper"},
                options.names);
  arguments.Add({"--label", "TEXT", "The LaTeX table's label, for \\ref"}, options.label);
  arguments.AddSwitch("--skip", "Adds the hybrids under skip to the paper layout",
                      options.with_skip);
}

void CheckTableOptions(const ResultsOptions& options) {
  if (!options.names.empty() && options.format != Format::kTable) {
    throw BadInput("JSON and CSV keep the sweep's own names; leave out --name");
  }
  if (!options.label.empty() && options.markup != Markup::kLatex) {
    throw BadInput("--label needs --format latex");
  }
  CheckLatexLabel(options.label);
  if (options.with_skip && options.layout != Layout::kPaper) {
    throw BadInput("--skip needs --layout paper; the others take a metric such as val_loss_skip");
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

The grid layout is variants by placements. The paper layout is uniform and
hybrid variants by tasks. The scale layout says how each arm's difference
changes up the sweep's ladder. --arm and --name may be repeated, and change no
verdict.)",
    R"(  ablate results quickstart --margin 0.05
  ablate results quickstart --against mlp/even
  ablate results rates --against train.lr=1e-3
  ablate results quickstart --metric val_loss_skip --format csv
  ablate results ladder --layout scale
  ablate results quickstart --layout paper --format latex --label tab:main
  ablate results quickstart --format latex --arm mlp --name mlp="Gated MLP")"};

void ResultsCommand(Arguments& arguments) {
  ResultsOptions options;
  arguments.Add(SweepName(), options.sweep);
  AddQuestion(arguments, options.question);
  AddLayoutAndFormat(arguments, options);
  AddTableOptions(arguments, options);
  AddSource(arguments, options.source);
  arguments.Parse();

  const Question& question = options.question;
  if (options.layout == Layout::kPaper && (!question.metric.empty() || question.margin)) {
    throw BadInput("--layout paper shows every task; leave out --metric and --margin");
  }
  if (options.layout == Layout::kScale && question.margin) {
    throw BadInput("--layout scale tests no equivalence; leave out --margin");
  }
  CheckTableOptions(options);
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
    PrintPaper(results, options);
    return;
  }
  Comparison whole =
      results.Compare(results.ChooseMetric(options.question.metric), options.question.margin);
  if (options.layout == Layout::kScale) {
    PrintScale(std::move(whole), options);
    return;
  }
  const Comparison comparison = AsShown(std::move(whole), options);
  if (options.layout == Layout::kGrid) {
    Print(GridPivot(comparison), options);
  } else if (options.format != Format::kTable) {
    Print(ListTable(comparison), options.format, std::cout);
  } else if (options.markup == Markup::kTerminal) {
    Sheet sheet = NarrowListSheet(comparison);
    if (HasLadder(comparison))
      sheet.notes.emplace_back("ablate results --layout scale has the trends up the ladder");
    Print(sheet, options);
  } else {
    Print(ListSheet(comparison), options);
  }
}

}  // namespace ablate
