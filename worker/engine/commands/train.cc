#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "ablate/error.h"
#include "ablate/files.h"
#include "worker/engine/commands/arguments.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/runtime/device.h"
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

// Takes standard output for the events alone. What Gloo and NCCL print there goes to the log.
class EventStream {
 public:
  EventStream() : file_(fdopen(dup(STDOUT_FILENO), "w")) {
    if (!file_ || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
      ThrowSystemError("write", "standard output");
  }

  void Write(const Event& event) {
    if (const auto* progress = std::get_if<Progress>(&event)) step_ = progress->step;
    std::fputs((Serialize(event) + "\n").c_str(), file_.get());
    std::fflush(file_.get());
  }

  int64_t step() const { return step_; }

 private:
  struct Closer {
    void operator()(FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<FILE, Closer> file_;
  int64_t step_ = 0;
};

Outcome OutcomeOf(const std::exception& error) {
  if (dynamic_cast<const BadInput*>(&error)) return Outcome::kRefused;
  if (dynamic_cast<const PeerLost*>(&error)) return Outcome::kPeerLost;
  const bool out_of_memory = dynamic_cast<const std::bad_alloc*>(&error) ||
                             dynamic_cast<const c10::OutOfMemoryError*>(&error);
  return out_of_memory ? Outcome::kOutOfMemory : Outcome::kCrashed;
}

// In float32, as `ablate eval` does. There is nothing to save, so a signal ends it at once.
Finished EvaluateModel(const AttemptSpec& spec, const Arguments& arguments, at::Device device,
                       const AttemptHooks& hooks) {
  for (const int signal : kStopSignals) std::signal(signal, SIG_DFL);
  if (stop_requested) return {Outcome::kInterrupted};
  const auto kernels = MakeKernels(arguments.kernel_choice(), device, at::kFloat);
  return RunEvaluations(spec, arguments.Get("--model"), *kernels, hooks);
}

Finished Train(const Arguments& arguments, const AttemptHooks& hooks,
               std::unique_ptr<Group>& group) {
  const AttemptSpec spec = ParseAttemptSpec(ReadFile(arguments.path()));
  PrepareProcess(spec.execution.threads);
  const at::Device device = OpenDevice(spec.execution.device);
  if (arguments.Has("--model")) return EvaluateModel(spec, arguments, device, hooks);
  const auto kernels =
      MakeKernels(arguments.kernel_choice(), device, PrecisionNamed(spec.run.recipe.precision));
  if (spec.execution.ranks > 1 || arguments.Has("--group")) {
    group = JoinGroup(spec, device, [&](int port) { hooks.report(Rendezvous{port}); });
  }
  return RunAttempt(spec, *kernels, *group, hooks);
}

}  // namespace

int TrainCommand(std::span<char*> words) {
  StopOnSignals();
  const Arguments arguments(words, {"--kernels", "--model", "--proofs", "--peer-timeout"},
                            {"--group"});
  EventStream events;
  const AttemptHooks hooks{[&](const Event& event) { events.Write(event); },
                           [] { return stop_requested.load(); }};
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
