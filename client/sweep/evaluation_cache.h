#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "client/sweep/plan.h"

namespace ablate::sweep {

// The texts of evaluations, each in a file that is named by its digest. Processes may share it.
class EvaluationCache {
 public:
  explicit EvaluationCache(const std::filesystem::path& cache_dir)
      : folder_(std::filesystem::absolute(cache_dir) / "evaluations") {}

  // Writes the file, unless it is there and sound.
  EvaluationFile Store(std::string_view text) const;

  // The same without calling `make`, where an earlier call had the same `recipe`: a text of all
  // that decides the result.
  EvaluationFile Recall(std::string_view recipe, const std::function<std::string()>& make) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace ablate::sweep
