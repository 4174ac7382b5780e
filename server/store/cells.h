#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "common/study/labels.h"
#include "server/store/sqlite.h"

namespace ablate::server {

struct RunLabel : CellLabels {
  int64_t seed = 0;
};

// Reads the labels of the sweeps' cells, each once: thousands of runs share a few, and parsing them
// costs more than all else. It must not outlive a sweep's definition.
class Cells {
 public:
  explicit Cells(Database& database) : database_(database) {}

  // The sweep must have a cell of that number.
  const CellLabels& Numbered(const std::string& sweep, int64_t cell);

  // Empty unless the sweep has this run at this position.
  std::optional<RunLabel> LabelOf(const std::string& sweep, int64_t position,
                                  const std::string& run);

  // Cells in reserve count too.
  bool HasArm(const std::string& sweep, const std::string& arm);

 private:
  Database& database_;
  std::map<std::pair<std::string, int64_t>, CellLabels> read_;
};

}  // namespace ablate::server
