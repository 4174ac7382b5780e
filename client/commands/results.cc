#include "client/commands/results.h"

#include <iostream>

#include "client/access/sweep_results.h"
#include "client/render/pivot.h"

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

}  // namespace

void ResultsCommand(const ResultsOptions& options) {
  const SweepResults results(OpenReader(options.source), options.sweep);
  if (options.layout == Layout::kPaper) {
    const auto compare = [&](const std::string& metric) { return results.Compare(metric); };
    Print(PaperPivot(results.Metrics(), compare), options);
    return;
  }
  const Comparison comparison =
      results.Compare(results.ChooseMetric(options.metric), options.margin);
  if (options.layout == Layout::kGrid) {
    Print(GridPivot(comparison), options);
  } else if (options.format != Format::kTable) {
    Print(ListTable(comparison), options.format, std::cout);
  } else if (options.markup == Markup::kTerminal) {
    Print(NarrowListSheet(comparison), options.markup);
  } else {
    Print(ListSheet(comparison), options.markup);
  }
}

}  // namespace ablate
