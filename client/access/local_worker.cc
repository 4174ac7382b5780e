#include "client/access/local_worker.h"

#include <algorithm>
#include <format>

#include "ablate/costs.h"
#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/core/mig.h"
#include "common/study/statistics/speeds.h"
#include "worker/agent/engine_command.h"

namespace ablate {
namespace {

constexpr int kMostRunsOnAGpu = 4;
// A pass of this size takes a current GPU some milliseconds, and keeps it busy. During a far
// smaller one it mostly waits for the host, and has time for other runs.
constexpr double kFlopsThatFillAGpu = 2e12;

bool MayUseGpu(const SweepRun& run) { return run.execution.device != "cpu"; }

// How many runs like this one a GPU has the time and the memory for.
int RunsLikeItOnAGpu(const SweepRun& run, double memory_bytes) {
  Execution execution = run.execution;
  execution.device = "cuda";
  const double pass_flops = StepFlops(run.spec, execution) *
                            static_cast<double>(MicroBatch(run.spec, execution)) /
                            static_cast<double>(run.spec.recipe.batch);
  int runs = kMostRunsOnAGpu;
  while (runs > 1 && (runs * pass_flops > kFlopsThatFillAGpu ||
                      !FitsMemory(run.spec, execution, memory_bytes / runs))) {
    --runs;
  }
  return runs;
}

// The largest run decides, and every run keeps its cores. Gangs never share.
int SlotsOnGpus(const Submission& submission, const Hardware& hardware, int threads) {
  const auto gpus = static_cast<int>(hardware.gpus.size());
  const std::optional<SeedRule>& rule = submission.design.seed_rule;
  if (rule && IsSpeed(rule->metric)) return gpus;
  int runs_on_each = kMostRunsOnAGpu;
  int sharers = 0;
  for (const SweepRun& run : submission.runs) {
    if (!MayUseGpu(run) || run.execution.ranks > 1) continue;
    ++sharers;
    runs_on_each = std::min(runs_on_each, RunsLikeItOnAGpu(run, hardware.gpu_memory_bytes));
  }
  return std::max(gpus, std::min({runs_on_each * gpus, hardware.cores / threads, sharers}));
}

void RequireGpuForEachRank(int ranks, const Hardware& hardware) {
  const auto gpus = std::ssize(hardware.gpus);
  if (ranks > 1 && HasMigSlices(hardware.gpus)) {
    throw BadInput(std::format(
        "the sweep asks for resources.ranks: {}, and NCCL does not join MIG slices; use whole "
        "GPUs, or --set resources.ranks=1",
        ranks));
  }
  if (gpus > 0 && ranks > gpus) {
    throw BadInput(std::format(
        "the sweep asks for resources.ranks: {0}, and each rank needs a GPU of its own, of which "
        "there are {1}; join several hosts with `ablate server` and `ablate worker`, or --set "
        "resources.ranks={1}",
        ranks, gpus));
  }
}

}  // namespace

LocalWorker FitLocalWorker(const Submission& submission, int slots) {
  const bool wants_gpu = std::ranges::any_of(submission.runs, MayUseGpu);
  return FitLocalWorker(
      submission, slots,
      DetectHardware(FindEngine(), wants_gpu ? "auto" : "cpu", "add --set resources.device=cpu"));
}

LocalWorker FitLocalWorker(const Submission& submission, int slots, const Hardware& hardware) {
  int threads = 1;
  int largest_gang = 1;
  int largest_on_gpus = 0;
  int64_t ranks = 0;
  bool needs_gpu = false;
  bool runs_code = false;
  for (const SweepRun& run : submission.runs) {
    threads = std::max(threads, run.execution.threads);
    largest_gang = std::max(largest_gang, run.execution.ranks);
    if (MayUseGpu(run)) largest_on_gpus = std::max(largest_on_gpus, run.execution.ranks);
    ranks += run.execution.ranks;
    needs_gpu = needs_gpu || run.execution.device == "cuda";
    runs_code = runs_code || run.spec.model.has_python();
  }
  if (needs_gpu && hardware.gpus.empty()) {
    throw BadInput(
        "the sweep asks for resources.device: cuda, but no GPU is usable here; check "
        "CUDA_VISIBLE_DEVICES and that ablate was built for CUDA, or --set resources.device=cpu");
  }
  RequireGpuForEachRank(largest_on_gpus, hardware);
  if (slots == 0) {
    // Finished runs count too: a run's threads, and so its rounding, must not depend on whether the
    // sweep was interrupted.
    slots = std::max(largest_gang,
                     hardware.gpus.empty()
                         ? static_cast<int>(std::min<int64_t>(hardware.cores / threads, ranks))
                         : SlotsOnGpus(submission, hardware, threads));
  }
  if (slots < largest_gang) {
    throw BadInput(std::format(
        "the sweep asks for resources.ranks: {0}, and each rank needs a slot, of which there would "
        "be {1}; give --slots {0}, or --set resources.ranks={1}",
        largest_gang, slots));
  }
  const auto gpus = static_cast<int>(hardware.gpus.size());
  return {.slots = slots,
          .uses_gpus = gpus > 0,
          .shared_gpus = slots > gpus ? gpus : 0,
          .lacks_gpu = largest_on_gpus > 0 && hardware.gpus.empty(),
          .runs_code = runs_code};
}

}  // namespace ablate
