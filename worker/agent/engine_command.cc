#include "worker/agent/engine_command.h"

#include <unistd.h>

#include <format>

#include "ablate/run_spec.h"
#include "common/base/error.h"
#include "common/rpc/artifact_names.h"

namespace ablate {

namespace fs = std::filesystem;

fs::path FindEngine() {
  fs::path engine = SiblingProgram("ablate-engine");
  if (access(engine.c_str(), X_OK) != 0) {
    throw Error(std::format("{} is missing or cannot be run; build it, or install it beside ablate",
                            engine.string()));
  }
  return engine;
}

Command PrepareEngineCommand(const EngineSettings& engine, const Assignment& assignment,
                             const Slots& slots, const fs::path& spec_file,
                             const std::vector<fs::path>& evaluations) {
  AttemptSpec spec{.run = ParseRunSpec(assignment.spec),
                   .execution = ParseExecution(assignment.execution),
                   .attempt = assignment.id.attempt,
                   .rank = assignment.id.rank,
                   .rendezvous_port = assignment.rendezvous_port,
                   .dataset_dir = assignment.dataset_dir,
                   .run_dir = assignment.run_dir,
                   .evaluations = evaluations,
                   .initial_weights = assignment.initial_weights};
  if (spec.execution.ranks > 1) spec.rendezvous_host = assignment.rendezvous_host;
  if (std::error_code failure; !spec.run.probe && !fs::is_directory(spec.dataset_dir, failure)) {
    throw BadInput(
        std::format("the dataset {} is gone; submit the sweep again", spec.dataset_dir.string()));
  }
  // The worker is to notice a hang first, and the others wait for as long as rank 0 saves.
  const std::chrono::seconds peer_timeout = 2 * engine.hang_timeout + std::chrono::minutes(1);
  std::vector<std::string> arguments = {"train",          spec_file,
                                        "--proofs",       engine.proofs,
                                        "--peer-timeout", std::to_string(peer_timeout.count())};
  if (!evaluations.empty()) {
    const fs::path model = assignment.run_dir / assignment.model;
    if (std::error_code failure; !ParseModelName(assignment.model) || !fs::exists(model, failure)) {
      throw BadInput(std::format("the coordinator's runs/{}/{} is gone; restore it from a backup",
                                 assignment.id.run, assignment.model));
    }
    arguments.insert(arguments.end(), {"--model", model});
  }

  std::string gpu;
  if (spec.execution.device == "cuda") {
    if (assignment.slot < 0 || assignment.slot >= slots.count || slots.gpus.empty()) {
      throw BadInput(std::format("the worker has no GPU in slot {}", assignment.slot));
    }
    gpu = slots.gpus[assignment.slot % slots.gpus.size()];
  }
  WriteFileAtomically(spec_file, Serialize(spec) + "\n");
  const std::string threads = std::to_string(spec.execution.threads);
  return {.program = engine.program,
          .arguments = arguments,
          .environment = {{"OMP_NUM_THREADS", threads},
                          {"MKL_NUM_THREADS", threads},
                          {"CUDA_VISIBLE_DEVICES", gpu}}};
}

}  // namespace ablate
