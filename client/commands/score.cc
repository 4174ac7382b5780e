#include "client/commands/score.h"

#include <unistd.h>

#include <vector>

#include "common/base/files.h"
#include "worker/agent/engine_command.h"

namespace ablate {

void ScoreCommand(const ScoreOptions& options) {
  const std::filesystem::path engine = FindEngine();
  std::vector<std::string> arguments = EngineArguments("score", options.model, options.engine);
  arguments.insert(arguments.begin(), engine);
  arguments.insert(arguments.end(), {"--tokens", options.tokens});
  if (!options.gradients.empty())
    arguments.insert(arguments.end(), {"--gradients", options.gradients});
  if (options.skip) arguments.emplace_back("--skip");

  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  execv(engine.c_str(), argv.data());
  ThrowSystemError("start", engine);
}

}  // namespace ablate
