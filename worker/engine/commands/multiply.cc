#include <format>
#include <iostream>

#include "common/base/cores.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "worker/engine/commands/arguments.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/ops/choice/product_speed.h"
#include "worker/engine/runtime/device.h"

namespace ablate {
namespace {

int WholeNumberUpTo(int most, std::string_view name, std::string_view text) {
  const int number = ParseNumber<int>(text).value_or(0);
  if (number < 1 || number > most)
    throw BadInput(std::format("{} must be a whole number from 1 to {}", name, most));
  return number;
}

}  // namespace

int MultiplyCommand(std::span<char*> words) {
  const Arguments arguments(words,
                            {"--threads", "--repeats", "--kernels", "--device", "--precision"}, {});
  const int size = WholeNumberUpTo(1 << 15, "the size", arguments.path());
  const int repeats = WholeNumberUpTo(1000, "--repeats", arguments.Get("--repeats", "5"));
  PrepareProcess(WholeNumberUpTo(1 << 12, "--threads",
                                 arguments.Get("--threads", std::to_string(UsableCores()))));
  const auto kernels =
      MakeKernels(arguments.kernel_choice(), OpenDevice(arguments.Get("--device", "auto")),
                  PrecisionNamed(arguments.Get("--precision", "float32")));
  std::cout << DumpJson({{"flops_per_second", ProductSpeed(*kernels, size, repeats)}}) << '\n';
  return kExitSuccess;
}

}  // namespace ablate
