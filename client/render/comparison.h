#pragma once

#include <string>
#include <vector>

#include "ablate/table.h"
#include "client/render/sheet.h"
#include "common/statistics/verdicts.h"

namespace ablate {

// One metric of a sweep.
struct Comparison {
  std::string sweep;
  std::string metric;
  double margin = 0;
  std::vector<Finding> findings;
};

// A row for each cell: for scripts, and for people.
Table ListTable(const Comparison& comparison);
Sheet ListSheet(const Comparison& comparison);

// The same within kTerminalColumns, unless its names are too long for that.
Sheet NarrowListSheet(const Comparison& comparison);

}  // namespace ablate
