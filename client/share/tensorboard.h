#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "client/access/source.h"

namespace ablate {

// Keeps a folder of TensorBoard events for each run of a sweep. A run's folder ends in its id, and
// holds one file, which replaces any that an earlier export left. Other files are never touched.
class TensorBoardExport {
 public:
  // Throws BadInput if `dir` cannot be a folder.
  TensorBoardExport(Reader read, std::string sweep, std::filesystem::path dir);

  // Writes what is new, and returns whether any run is unfinished. If a read throws, the next call
  // goes on from the same place.
  bool CatchUp();

  size_t runs() const { return written_.size(); }

 private:
  struct Written {
    std::filesystem::path file;
    double time = 0;
    int64_t starts = -1;            // Its attempts that had begun to train when the file was made.
    std::vector<Value> listing;     // The run's row when all was last written.
    int64_t step = 0;               // The newest with a point.
    std::set<std::string> at_step;  // The metrics that have a point there.
    std::set<std::string> metrics;  // All that have one anywhere.
  };

  void Update(const std::string& run, int64_t final_step, Written& written);
  Written Begin(const std::string& run, double time);
  void AppendPoints(const std::string& run, Written& written) const;
  void AppendResults(const std::string& run, int64_t step, Written& written) const;

  Reader read_;
  std::string sweep_;
  std::filesystem::path dir_;
  std::map<std::string, std::filesystem::path> folders_;  // By run, with those of earlier exports.
  std::map<std::string, Written> written_;
};

}  // namespace ablate
