#include "worker/engine/commands/arguments.h"

#include "common/base/error.h"
#include "worker/engine/ops/choice/make_kernels.h"

namespace ablate {

Arguments::Arguments(std::span<char*> words, const std::set<std::string>& options,
                     const std::set<std::string>& flags, Path path) {
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i];
    if (flags.contains(word)) {
      values_[word] = "";
    } else if (options.contains(word)) {
      if (++i == words.size()) throw BadInput(word + " needs a value");
      values_[word] = words[i];
    } else if (path == Path::kOne && path_.empty() && !word.starts_with("--")) {
      path_ = word;
    } else {
      throw BadInput("unexpected argument " + word);
    }
  }
  if (path == Path::kOne && path_.empty()) throw BadInput("the command needs a path");
}

std::string Arguments::Get(const std::string& name, const std::string& otherwise) const {
  return Has(name) ? values_.at(name) : otherwise;
}

KernelChoice Arguments::kernel_choice() const {
  if (!Has("--kernels")) return KernelChoice::kBest;
  if (Get("--kernels") == "tuned") return KernelChoice::kTuned;
  if (Get("--kernels") == "portable") return KernelChoice::kPortable;
  throw BadInput("--kernels must be tuned or portable");
}

}  // namespace ablate
