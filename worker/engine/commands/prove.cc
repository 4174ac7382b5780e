#include <iostream>

#include "common/base/error.h"
#include "common/base/json.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/commands/shortcut_arguments.h"
#include "worker/engine/gpu/replayed_pass.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/device.h"

namespace ablate {

int ProveCommand(std::span<char*> words) {
  const Arguments arguments(words, WithShortcutOptions({"--device", "--precision"}),
                            {"--no-replay"}, Arguments::Path::kNone);
  const Shortcuts shortcuts = ShortcutsOf(arguments, "prove", words);
  PrepareProcess(1);
  const at::Device device = OpenDevice(arguments.Get("--device", "cuda"));
  const at::ScalarType dtype = PrecisionNamed(arguments.Get("--precision", "float32"));
  const ModelConfig config{.hidden = 128,
                           .ffn = 256,
                           .heads = 2,
                           .kv_heads = 1,
                           .context = 150,
                           .vocabulary = 2100,
                           .layer_mixers = {"approx", "standard"}};
  const auto kernels =
      MakeKernels(shortcuts.ChooseKernels(config, /*micro_batch=*/1, dtype), device, dtype);
  const bool replays = shortcuts.Allows(Shortcut::kReplay);
  if (replays) {
    Decoder model(config, *kernels);
    model.Initialize(0, {});
    const ReplayedPass proven(model, 1, 1, shortcuts);
  }
  std::cout << DumpJson({{"kernels", kernels->name()},
                         {"replay", replays},
                         {"fallback", shortcuts.Fallback()}})
            << '\n';
  return kExitSuccess;
}

int DevicesCommand() {
  const GpuCensus census = FindGpus();
  Json json = {{"gpus", census.count}};
  if (census.count > 0) json["memory_bytes"] = census.memory_bytes;
  if (!census.problem.empty()) json["problem"] = census.problem;
  std::cout << DumpJson(json) << '\n';
  return kExitSuccess;
}

}  // namespace ablate
