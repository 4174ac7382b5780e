#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// One path and "--name value" options. The engine is started by ablate, which has already checked
// what the user typed, and it must build without a command-line library.
class Arguments {
 public:
  enum class Path { kOne, kNone };

  // Throws BadInput for a name that is in neither set.
  Arguments(std::span<char*> words, const std::set<std::string>& options,
            const std::set<std::string>& flags, Path path = Path::kOne);

  const std::string& path() const { return path_; }
  bool Has(const std::string& name) const { return values_.contains(name); }
  std::string Get(const std::string& name, const std::string& otherwise = "") const;

  // From --kernels.
  KernelChoice kernel_choice() const;

 private:
  std::string path_;
  std::map<std::string, std::string> values_;
};

}  // namespace ablate
