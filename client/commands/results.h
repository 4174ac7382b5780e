#pragma once

#include <optional>
#include <string>

#include "client/access/source.h"
#include "client/render/format.h"

namespace ablate {

enum class Layout { kList, kGrid, kPaper };

// What a table for people is written in.
enum class Markup { kTerminal, kMarkdown, kLatex };

struct ResultsOptions {
  std::string sweep;
  std::string metric;  // Empty for that of the sweep's rule for seeds, or else val_loss.
  Source source;
  Format format = Format::kTable;
  Markup markup = Markup::kTerminal;  // For Format::kTable.
  Layout layout = Layout::kList;
  std::optional<double> margin;  // 0 tests no equivalence. Empty for the rule's, if it applies.
};

// Prints the sweep's verdicts on standard output, whether or not its runs have ended.
void ResultsCommand(const ResultsOptions& options);

}  // namespace ablate
