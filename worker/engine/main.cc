#include <iostream>
#include <string_view>

#include "common/base/error.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/commands/evaluate.h"
#include "worker/engine/runtime/failure.h"

namespace {

constexpr std::string_view kUsage = R"(ablate starts this program; see `ablate --help`. By hand:
  ablate-engine train ATTEMPT.json [--model DIR] [--kernels tuned|portable] [--group]
      [--no-replay] [--proofs DIR] [--peer-timeout SECONDS]
  ablate-engine profile ATTEMPT.json [--kernels tuned|portable]
  ablate-engine prove [--precision float32|bf16]
  ablate-engine score MODEL --tokens FILE [--skip] [--gradients OUT]
  ablate-engine inspect MODEL --tokens FILE
  ablate-engine generate MODEL --tokens FILE --settings JSON [--skip]
  ablate-engine evaluate MODEL --evaluations FILE [--threads N]
  ablate-engine multiply SIZE [--threads N] [--repeats N]
  ablate-engine check RUNS.jsonl [--kernels tuned|portable] [--device auto|cpu|cuda] [--threads N]
  ablate-engine tensors SPECS.jsonl
  ablate-engine devices
Commands on a MODEL, and multiply, also take
  [--kernels tuned|portable] [--device auto|cpu|cuda] [--precision float32|bf16]
and a MODEL with a Python variant needs --allow-code.
)";

int Run(std::span<char*> words) {
  const std::string_view command = words.empty() ? "" : words[0];
  if (command == "train") return ablate::TrainCommand(words.subspan(1));
  if (command == "score") return ablate::ScoreCommand(words.subspan(1));
  if (command == "inspect") return ablate::InspectCommand(words.subspan(1));
  if (command == "generate") return ablate::GenerateCommand(words.subspan(1));
  if (command == "evaluate") return ablate::EvaluateCommand(words.subspan(1));
  if (command == "multiply") return ablate::MultiplyCommand(words.subspan(1));
  if (command == "check") return ablate::CheckCommand(words.subspan(1));
  if (command == "tensors") return ablate::TensorsCommand(words.subspan(1));
  if (command == "prove") return ablate::ProveCommand(words.subspan(1));
  if (command == "profile") return ablate::ProfileCommand(words.subspan(1));
  if (command == "devices") return ablate::DevicesCommand();
  std::cerr << kUsage;
  return ablate::kExitBadInput;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int code = Run({argv + 1, argv + argc});
    if (!std::cout.flush()) throw ablate::Error("cannot write to standard output");
    return code;
  } catch (const std::exception& error) {
    std::cerr << "ablate: " << ablate::MessageOf(error) << '\n';
    return dynamic_cast<const ablate::BadInput*>(&error) ? ablate::kExitBadInput
                                                         : ablate::kExitFailure;
  }
}
