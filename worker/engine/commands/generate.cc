#include <iostream>

#include "common/base/error.h"
#include "common/base/json.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/commands/model_arguments.h"
#include "worker/engine/eval/generation.h"

namespace ablate {
namespace {

GenerationSettings ParseSettings(const std::string& text) {
  const Json json = ParseJson(text, "--settings");
  const Sampling plain;
  return {json.at("max_tokens"),
          {json.value("temperature", plain.temperature), json.value("top_k", plain.top_k),
           json.value("top_p", plain.top_p), json.value("seed", plain.seed)},
          json.value("end_tokens", std::vector<int64_t>())};
}

const char* NameOf(GenerationEnd end) {
  if (end == GenerationEnd::kEndToken) return "end_token";
  return end == GenerationEnd::kContext ? "context" : "max_tokens";
}

}  // namespace

int GenerateCommand(std::span<char*> words) {
  const Arguments arguments =
      ModelArguments(words, {"--tokens", "--tokens-name", "--settings"}, {"--skip"});
  const GenerationSettings settings = ParseSettings(arguments.Get("--settings"));
  const auto [kernels, model] = OpenModel(arguments);
  const std::vector<Sequence> prompts = ReadSequences(arguments, model->config(), /*spare_ids=*/0);
  for (const Sequence& prompt : prompts) {
    const GenerationEnd end =
        Generate(*model, LayersOf(arguments), prompt, settings, [](int64_t token) {
          std::cout << token << '\n' << std::flush;
        });
    std::cout << DumpJson({{"end", NameOf(end)}}) << '\n';
  }
  return kExitSuccess;
}

}  // namespace ablate
