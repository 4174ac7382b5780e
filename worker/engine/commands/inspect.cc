#include <algorithm>
#include <format>
#include <iostream>

#include "common/base/error.h"
#include "common/base/json.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/commands/model_arguments.h"
#include "worker/engine/eval/indicators.h"

namespace ablate {

int InspectCommand(std::span<char*> words) {
  const Arguments arguments = ModelArguments(words, {"--tokens", "--tokens-name"});
  const auto [kernels, model] = OpenModel(arguments);
  const std::vector<Sequence> inputs = ReadSequences(arguments, model->config(), /*spare_ids=*/0);
  int64_t longest = 0;
  for (const Sequence& ids : inputs) longest = std::max(longest, std::ssize(ids));
  if (longest == 0) throw BadInput(TokensName(arguments) + ": it has no ids");
  if (longest > model->config().context) {
    std::cerr << std::format("A line of {} ids goes beyond the model's context of {}.\n", longest,
                             model->config().context);
  }

  for (const auto& [layer, mixer, name, value] : Inspect(*model, inputs))
    std::cout << DumpJson({layer, mixer, name, NumberToJson(value)}) << '\n';
  return kExitSuccess;
}

}  // namespace ablate
