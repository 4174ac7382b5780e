#include "worker/engine/train/evaluating.h"

#include <algorithm>
#include <format>
#include <iostream>
#include <string>
#include <vector>

#include "ablate/probes.h"
#include "ablate/token_shard.h"
#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "worker/engine/eval/evaluate.h"
#include "worker/engine/runtime/failure.h"
#include "worker/engine/runtime/heartbeat.h"
#include "worker/engine/storage/model_folder.h"
#include "worker/engine/train/batch_source.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

std::string NameOf(const Evaluation& evaluation) {
  const std::string name =
      evaluation.measure == Measure::kIndicators ? "the indicators" : evaluation.task;
  return evaluation.context > 0 ? std::format("{} at context {}", name, evaluation.context) : name;
}

Evaluation ReadEvaluation(const fs::path& file) {
  if (!fs::exists(file)) {
    throw BadInput(std::format("{} is gone; submit the sweep again", file.string()));
  }
  return ParseEvaluation(ReadFile(file));
}

std::vector<int64_t> TextFor(const Evaluation& evaluation, const AttemptSpec& spec) {
  if (evaluation.measure != Measure::kIndicators) return {};
  if (spec.run.probe) {
    const int64_t count = std::min(evaluation.sequences, kHeldOutExamples);
    const Tensor ids = OpenBatches(spec, at::kCPU)->HeldOut(0, count).ids;
    return {ids.const_data_ptr<int64_t>(), ids.const_data_ptr<int64_t>() + ids.numel()};
  }
  const TokenShard shard(spec.dataset_dir / kValidationShard);
  const int64_t length = evaluation.context > 0 ? evaluation.context : spec.run.model.context;
  std::vector<int64_t> text(
      std::min(shard.size(), std::min(evaluation.sequences, shard.size()) * length + 1));
  shard.Read(0, text);
  return text;
}

}  // namespace

Finished RunEvaluations(const AttemptSpec& spec, const fs::path& model_dir, const Kernels& kernels,
                        const AttemptHooks& hooks) {
  RequireSameVersions(spec.run);
  const int64_t step = spec.run.recipe.steps;
  const std::unique_ptr<Decoder> model =
      LoadModelFolder(model_dir, kernels, {.mixers = spec.run.model.mixer_configs});
  hooks.report(StartedAt(step, spec, kernels));  // Now that a Python variant has imported.

  std::string failures;
  bool may_pass = false;
  for (const fs::path& file : spec.evaluations) {
    const std::string digest = file.parent_path().filename();
    std::string name = "evaluation " + digest;
    try {
      const Evaluation evaluation = ReadEvaluation(file);
      name = NameOf(evaluation);
      std::cerr << std::format("evaluating {}\n", name);
      hooks.report(Evaluated{digest, Evaluate(*model, evaluation, TextFor(evaluation, spec),
                                              [](double /*done*/) { NoteWork(); })});
    } catch (const std::exception& error) {
      failures += std::format("{}{}: {}", failures.empty() ? "" : "; ", name, MessageOf(error));
      may_pass = may_pass || dynamic_cast<const BadInput*>(&error) == nullptr;
    }
    NoteWork();
  }
  if (may_pass) throw Error(failures);
  if (!failures.empty()) throw BadInput(failures);
  return {Outcome::kSucceeded, step};
}

}  // namespace ablate
