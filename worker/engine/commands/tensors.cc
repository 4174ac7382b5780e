#include <iostream>
#include <sstream>
#include <string>

#include "common/base/files.h"
#include "common/core/initial_weights.h"
#include "worker/engine/commands/arguments.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/model/decoder.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/device.h"

namespace ablate {

int TensorsCommand(std::span<char*> words) {
  const Arguments arguments(words, {}, {});
  PrepareProcess(1);
  const auto kernels = MakeKernels(KernelChoice::kBest, at::kCPU, at::kFloat);
  std::istringstream lines(ReadFile(arguments.path()));
  for (std::string line; std::getline(lines, line);) {
    const Decoder model(ParseRunSpec(line).model, *kernels, Decoder::Memory::kNone);
    std::cout << Serialize(model.Outline()) << '\n' << std::flush;
  }
  return kExitSuccess;
}

}  // namespace ablate
