#include <ATen/ops/full.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "worker/engine/commands/arguments.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/commands/event_stream.h"
#include "worker/engine/commands/shortcut_arguments.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/runtime/failure.h"
#include "worker/engine/runtime/heartbeat.h"
#include "worker/engine/train/attempt.h"
#include "worker/engine/train/evaluating.h"

namespace ablate {
namespace {

// Schedulers announce a preemption by any of these.
constexpr std::array kStopSignals = {SIGTERM, SIGINT, SIGUSR1};

std::atomic<bool> stop_requested = false;

void StopOnSignals() {
  struct sigaction action{};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : kStopSignals) sigaction(signal, &action, nullptr);
  // A file-size limit is then an error that names the file, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
}

// In float32, as `ablate eval` does. There is nothing to save, so a signal ends it at once.
Finished EvaluateModel(const AttemptSpec& spec, const Arguments& arguments, at::Device device,
                       const AttemptHooks& hooks) {
  for (const int signal : kStopSignals) std::signal(signal, SIG_DFL);
  if (stop_requested) return {Outcome::kInterrupted};
  const auto kernels = MakeKernels(arguments.kernel_choice(), device, at::kFloat);
  return RunEvaluations(spec, arguments.Get("--model"), *kernels, hooks);
}

// So that what rank 0 reports holds for all.
bool AnotherRankFellBack(bool own, Group& group, at::Device device) {
  const Tensor count = at::full({1}, own, at::device(device).dtype(at::kLong));
  group.Sum(count);
  return !own && count.item<int64_t>() > 0;
}

// The worker has found its GPU usable, so a failure is the slot's and no fault of the run's.
at::Device OpenSlot(const AttemptSpec& spec) try {
  return OpenDevice(spec.execution.device);
} catch (const BadInput& error) {
  throw Error(error.what());
}

Finished Train(const Arguments& arguments, AttemptHooks hooks, std::unique_ptr<Group>& group) {
  const AttemptSpec spec = ParseAttemptSpec(ReadFile(arguments.path()));
  PrepareProcess(spec.execution.threads);
  const at::Device device = OpenSlot(spec);
  if (arguments.Has("--model")) return EvaluateModel(spec, arguments, device, hooks);
  const at::ScalarType dtype = PrecisionNamed(spec.run.recipe.precision);
  KernelChoice choice =
      hooks.shortcuts->ChooseKernels(spec.run.model, MicroBatch(spec.run, spec.execution), dtype);
  hooks.fallback = hooks.shortcuts->Fallback();
  if (spec.execution.ranks > 1 || arguments.Has("--group")) {
    group = JoinGroup(spec, device, PeerTimeout(arguments),
                      [&](int port) { hooks.report(Rendezvous{port}); });
    hooks.shortcuts = nullptr;  // The other ranks could not follow a new start.
    if (OpenedGpu() && AnotherRankFellBack(!hooks.fallback.empty(), *group, device)) {
      choice = KernelChoice::kPortable;
      hooks.fallback = "the tuned kernels failed their check on another rank, whose log says why";
    }
  }
  return RunAttempt(spec, *MakeKernels(choice, device, dtype), *group, hooks);
}

}  // namespace

int TrainCommand(std::span<char*> words) {
  StopOnSignals();
  const Arguments arguments(words, WithShortcutOptions({"--model"}), {"--group", "--no-replay"});
  EventStream events;
  const Shortcuts shortcuts = ShortcutsOf(arguments, "train", words, [&] {
    if (!stop_requested) return events.Release();
    events.Write(Finished{Outcome::kInterrupted});  // A new start would forget the signal.
    std::_Exit(kExitSuccess);
  });
  const AttemptHooks hooks{[&](const Event& event) { events.Write(event); },
                           [] { return stop_requested.load(); }, &shortcuts};
  const std::jthread heartbeat = StartHeartbeat();
  auto group = std::make_unique<Group>();
  try {
    events.Write(Train(arguments, hooks, group));
    return kExitSuccess;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    events.Write(
        Finished{.outcome = OutcomeOf(error), .step = events.step(), .message = MessageOf(error)});
    // Closing the group would wait for peers that may be gone.
    std::_Exit(OutcomeOf(error) == Outcome::kRefused ? kExitBadInput : kExitFailure);
  }
}

}  // namespace ablate
