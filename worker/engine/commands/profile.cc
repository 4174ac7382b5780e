#include <torch/csrc/autograd/profiler_kineto.h>

#include <iostream>
#include <map>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/commands/shortcut_arguments.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/train/trainer.h"

namespace ablate {

int ProfileCommand(std::span<char*> words) {
  namespace profiler = torch::profiler::impl;
  const Arguments arguments(words, WithShortcutOptions({}), {});
  const AttemptSpec spec = ParseAttemptSpec(ReadFile(arguments.path()));
  PrepareProcess(spec.execution.threads);
  const at::Device device = OpenDevice(spec.execution.device);
  const at::ScalarType dtype = PrecisionNamed(spec.run.recipe.precision);
  const KernelChoice choice =
      ShortcutsOf(arguments, "profile", words)
          .ChooseKernels(spec.run.model, MicroBatch(spec.run, spec.execution), dtype);
  const auto kernels = MakeKernels(choice, device, dtype);
  Group alone;
  Trainer trainer(spec, *kernels, alone);
  trainer.Initialize();
  const auto step = [&] { trainer.Step(1, [] { return false; }); };

  const profiler::ProfilerConfig config(profiler::ProfilerState::KINETO);
  std::set<profiler::ActivityType> activities = {profiler::ActivityType::CPU};
  if (device.is_cuda()) activities.insert(profiler::ActivityType::CUDA);
  torch::autograd::profiler::prepareProfiler(config, activities);
  step();
  torch::autograd::profiler::enableProfiler(config, activities);
  step();
  const auto profile = torch::autograd::profiler::disableProfiler();

  std::map<std::string, std::pair<int64_t, double>> totals;
  for (const auto& event : profile->events()) {
    if (event.deviceType() != device.type()) continue;
    auto& [calls, seconds] = totals[event.name()];
    ++calls;
    seconds += static_cast<double>(event.durationNs()) / 1e9;
  }
  if (totals.empty()) throw Error("this build of LibTorch cannot time the device's kernels");
  for (const auto& [name, total] : totals) {
    std::cout << DumpJson({{"name", name}, {"calls", total.first}, {"seconds", total.second}})
              << '\n';
  }
  return kExitSuccess;
}

}  // namespace ablate
