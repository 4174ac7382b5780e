#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/access/source.h"
#include "client/access/sweep_results.h"
#include "client/render/format.h"
#include "client/usage/arguments.h"

namespace ablate {

enum class Layout { kList, kGrid, kPaper, kScale };

// What a table for people is written in.
enum class Markup { kTerminal, kMarkdown, kLatex };

// What `results` and `report` ask of a sweep. What is empty is left to the sweep.
struct Question {
  std::string metric;
  std::optional<double> margin;  // 0 tests no equivalence.
  Selection selection;
};

void AddQuestion(Arguments& arguments, Question& question);

struct ResultsOptions {
  std::string sweep;
  Question question;
  Source source;
  Format format = Format::kTable;
  Markup markup = Markup::kTerminal;  // For Format::kTable.
  Layout layout = Layout::kList;
  std::vector<std::string> arms;   // Empty for all.
  std::vector<std::string> names;  // Each is ARM=TEXT or, in the paper layout, METRIC=TEXT.
  std::string label;               // For LaTeX.
  bool with_skip = false;          // JSON and CSV have those rows anyway.
};

// Prints the sweep's verdicts on standard output, whether or not its runs have ended.
// Throws SeveralUnits before it has printed anything.
void PrintResults(const ResultsOptions& options);

}  // namespace ablate
