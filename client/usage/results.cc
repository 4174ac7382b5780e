// What a sweep has found.

#include <optional>
#include <string>

#include "client/commands/query.h"
#include "client/commands/report.h"
#include "client/commands/results.h"
#include "client/usage/commands.h"
#include "client/usage/options.h"

namespace ablate::usage {
namespace {

constexpr double kNoMargin = -1;  // Which nobody can type.

void AddQuestion(Arguments& arguments, std::string& metric, double& margin) {
  constexpr double kMaxMargin = 1e15;
  arguments.Add({"--metric", "NAME", "What to compare; val_loss unless the sweep names one"},
                metric);
  arguments.AddNumber({"--margin", "X", "A difference in it too small to matter"}, margin, 0.0,
                      kMaxMargin);
}

void AddLayoutAndFormat(Arguments& arguments, ResultsOptions& options) {
  const auto take_layout = [&options](const std::string& name) {
    if (name == "grid") options.layout = Layout::kGrid;
    if (name == "paper") options.layout = Layout::kPaper;
  };
  arguments.AddChoice("--layout", "list (the default), grid or paper", {"list", "grid", "paper"},
                      take_layout, "NAME");
  const auto take_format = [&options](const std::string& name) {
    if (name == "json") options.format = Format::kJson;
    if (name == "csv") options.format = Format::kCsv;
    if (name == "markdown") options.markup = Markup::kMarkdown;
    if (name == "latex") options.markup = Markup::kLatex;
  };
  arguments.AddChoice("--format", "table (the default), json, csv, markdown or latex",
                      {"table", "json", "csv", "markdown", "latex"}, take_format, "NAME");
}

constexpr CommandHelp kResults = {
    "results", "Compare the variants of a sweep with the baseline",
    R"(For each variant, placement and grid point: the mean over its seeds, and the
difference from the baseline of the same seed, with 95% t intervals. A verdict
is better or worse by a paired t test with Holm's adjustment, equivalent if the
difference lies within --margin, and else unresolved, with the number of seeds
that would probably settle it. The sweep need not have ended.

With adaptive seeds the test is group-sequential, and the metric and the margin
are by default those of the sweep file.

The grid layout is variants by placements. The paper layout is uniform, hybrid
and skipped variants by tasks.)",
    R"(  ablate results quickstart --margin 0.05
  ablate results quickstart --metric val_loss_skip --format csv
  ablate results quickstart --layout paper --format latex)"};

int Results(Arguments& arguments) {
  ResultsOptions options;
  double margin = kNoMargin;
  arguments.Add(SweepName(), options.sweep);
  AddQuestion(arguments, options.metric, margin);
  AddLayoutAndFormat(arguments, options);
  AddSource(arguments, options.source);
  if (!arguments.Parse()) return kExitSuccess;

  if (options.layout == Layout::kPaper && (!options.metric.empty() || margin != kNoMargin)) {
    throw BadInput("--layout paper shows every task; leave out --metric and --margin");
  }
  if (margin != kNoMargin) options.margin = margin;
  ResultsCommand(options);
  return kExitSuccess;
}

constexpr CommandHelp kReport = {
    "report", "Write a sweep's verdicts and figures as one HTML file",
    R"(The page works offline. It has every metric, saves each figure as SVG, and shows
the runs behind each number. The sweep need not have ended.)",
    R"(  ablate report quickstart -o report.html
  ablate report tasks -o tasks.html --metric average.acc --margin 0.01)"};

int Report(Arguments& arguments) {
  ReportOptions options;
  double margin = kNoMargin;
  arguments.Add(SweepName(), options.sweep);
  arguments.Add({"-o,--output", "FILE", "Where to write it, also as -o FILE", true}, options.file);
  AddQuestion(arguments, options.metric, margin);
  AddSource(arguments, options.source);
  if (!arguments.Parse()) return kExitSuccess;
  if (margin != kNoMargin) options.margin = margin;
  ReportCommand(options);
  return kExitSuccess;
}

constexpr CommandHelp kQuery = {
    "query", "Run read-only SQL on the results",
    R"(One SQLite statement on the views sweeps, runs, results, curves, indicators,
attempts and logs. It is read-only: it cannot change the database, attach
another or load an extension, and it is limited in time and rows.)",
    R"(  ablate query "SELECT variant, seed, state FROM runs"
  ablate query "SELECT * FROM curves WHERE metric = 'lr'" --format csv)"};

int Query(Arguments& arguments) {
  QueryOptions options;
  arguments.Add(Positional("SQL", "One statement, in quotes"), options.sql);
  return ParseAndPrint(arguments, QueryCommand, options);
}

}  // namespace

std::vector<Subcommand> ResultCommands() {
  return {{kResults, Results}, {kReport, Report}, {kQuery, Query}};
}

}  // namespace ablate::usage
