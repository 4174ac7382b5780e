#include <unistd.h>

#include <vector>

#include "client/commands/engine_call.h"
#include "client/usage/options.h"
#include "common/base/files.h"
#include "worker/agent/engine_command.h"

namespace ablate {
namespace {

constexpr CommandHelp kScoreHelp = {
    "score", "Give a model's log-probabilities for token ids",
    R"(For each line's JSON array of n ids, prints an array of the n-1 next-token
log-probabilities, computed by the code that training runs.)",
    R"(  ablate score models/baseline --tokens ids.jsonl
  ablate score models/hybrid --tokens ids.jsonl --skip)"};

void ScoreCommand(Arguments& arguments) {
  std::filesystem::path model;
  std::filesystem::path tokens;
  bool skip = false;
  std::filesystem::path gradients;
  EngineOptions engine;
  arguments.Add(Positional("MODEL", "A model folder"), model);
  arguments.Add({"--tokens", "FILE", "A JSON array of ids on each line", true}, tokens);
  arguments.AddSwitch("--skip", "Leaves out a hybrid's variant layers", skip);
  arguments.Add({"--gradients", "FILE", "Writes the mean loss's gradient as safetensors"},
                gradients);
  AddEngineOptions(arguments, engine);
  arguments.Parse();

  const std::filesystem::path program = FindEngine();
  std::vector<std::string> words = EngineArguments("score", model, engine);
  words.insert(words.begin(), program);
  words.insert(words.end(), {"--tokens", tokens});
  if (!gradients.empty()) words.insert(words.end(), {"--gradients", gradients});
  if (skip) words.emplace_back("--skip");

  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& argument : words) argv.push_back(argument.data());
  argv.push_back(nullptr);
  // Only the engine needs LibTorch.
  execv(program.c_str(), argv.data());
  ThrowSystemError("start", program);
}

const Subcommand kScoreCommand(Group::kModels, 2, kScoreHelp, ScoreCommand);

}  // namespace
}  // namespace ablate
