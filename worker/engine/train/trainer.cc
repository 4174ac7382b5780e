#include "worker/engine/train/trainer.h"

#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <format>

#include "common/base/error.h"
#include "worker/engine/model/training_pass.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/runtime/random.h"

namespace ablate {
namespace {

TokenShard OpenShard(const std::filesystem::path& path, int64_t vocabulary, int64_t least_tokens) {
  TokenShard shard(path);
  if (shard.vocabulary() > vocabulary) {
    throw BadInput(std::format("{}: its vocabulary of {} is larger than the model's {}",
                               path.string(), shard.vocabulary(), vocabulary));
  }
  if (shard.size() < least_tokens) {
    throw BadInput(std::format("{}: it has {} tokens, but the run needs at least {}; add more text",
                               path.string(), shard.size(), least_tokens));
  }
  return shard;
}

}  // namespace

// Neighbouring windows share one token, so that each token is a target once an epoch.
Trainer::Trainer(const AttemptSpec& spec, const Kernels& kernels, Group& group)
    : run_(spec.run),
      micro_batch_(MicroBatch(spec.run, spec.execution)),
      group_(group),
      train_(
          OpenShard(spec.dataset_dir / kTrainShard, run_.model.vocabulary, run_.model.context + 1)),
      validation_(OpenShard(spec.dataset_dir / kValidationShard, run_.model.vocabulary, 2)),
      order_(run_.seed, (train_.size() - 1) / run_.model.context),
      model_(run_.model, kernels),
      optimizer_(MakeOptimizer(model_.parameters(), run_.recipe, kernels)),
      reducer_(model_.parameters(), group) {
  if (spec.execution.recompute) model_.Recompute();
}

void Trainer::Initialize() {
  std::vector<int64_t> fixed_tokens = run_.fixed_tokens;
  if (fixed_tokens.empty()) {
    fixed_tokens.resize(run_.model.context);
    train_.Read(0, fixed_tokens);
  }
  model_.Initialize(run_.seed, fixed_tokens);
}

float Trainer::GradientScale() const {
  return static_cast<float>(1 / static_cast<double>(run_.recipe.batch * run_.model.context));
}

bool Trainer::StartReplaying(const Shortcuts& shortcuts) {
  // A graph would freeze whatever a user's Python decides from one pass to the next. A last pass of
  // another size would need its memory beside the graph's.
  if (shortcuts.Allows(Shortcut::kReplay) && !run_.model.has_python() &&
      run_.recipe.batch % micro_batch_ == 0) {
    replayed_.emplace(model_, micro_batch_, GradientScale(), shortcuts);
  }
  return replayed_.has_value();
}

void Trainer::StopReplaying() {
  replayed_.reset();
  if (const Gpu* gpu = OpenedGpu()) gpu->ReleaseSpareMemory();
}

Tensor Trainer::Windows(const TokenShard& shard, const std::vector<int64_t>& starts,
                        int64_t length) const {
  const at::Device device = model_.kernels().device();
  const Tensor windows = HostIds({std::ssize(starts), length + 1}, device);
  int64_t* row = windows.data_ptr<int64_t>();
  for (const int64_t start : starts) {
    shard.Read(start, {row, row + length + 1});
    row += length + 1;
  }
  return windows.to(device, at::kLong, /*non_blocking=*/true);
}

Trainer::StepResult Trainer::Step(int64_t step, const std::function<bool()>& wants_to_stop) {
  const int64_t batch = run_.recipe.batch;
  const int64_t context = run_.model.context;
  const auto tokens = static_cast<double>(batch * context);
  const auto options = at::device(model_.kernels().device()).dtype(at::kDouble);
  Tensor outcome;
  {
    const ExpectNoSynchronization asynchronous;
    const Tensor total = at::zeros({}, options);
    const Share share = group_.ShareOf(batch);
    for (int64_t first = share.begin; first < share.end; first += micro_batch_) {
      const int64_t end = std::min(first + micro_batch_, share.end);
      std::vector<int64_t> starts;
      for (int64_t i = first; i < end; ++i)
        starts.push_back(order_.Window((step - 1) * batch + i) * context);
      if (end == share.end) reducer_.Arm();
      const TrainingPass pass(
          RandomBits(RandomKey(run_.seed, "training pass"), (step - 1) * batch + first));
      const Tensor windows = Windows(train_, starts, context);
      const Tensor scores = replayed_ ? replayed_->Score(windows)
                                      : model_.Score(windows, Layers::kAll, GradientScale());
      total.sub_(scores.sum(at::kDouble));
    }
    const Tensor shared = at::stack({total, at::full({}, wants_to_stop(), options)});
    reducer_.Finish(shared);
    const Tensor norm = ClipAndUpdate(*optimizer_, model_.parameters(), run_.recipe, step);
    outcome = at::stack({shared[0], norm.to(at::kDouble), shared[1]});
  }
  outcome = outcome.cpu();
  const double* values = outcome.const_data_ptr<double>();
  return {values[0] / tokens, values[1], values[2] > 0};
}

double Trainer::ValidationLoss(Layers layers) {
  return ValidationLossUnless([] { return false; }, layers).value();
}

std::optional<double> Trainer::ValidationLossUnless(const std::function<bool()>& wants_to_stop,
                                                    Layers layers) {
  const int64_t context = run_.model.context;
  const int64_t targets = validation_.size() - 1;
  // The summed loss, and the number of ranks that gave up.
  const Tensor sums = at::zeros({2}, at::device(model_.kernels().device()).dtype(at::kDouble));
  const auto add = [&](const std::vector<int64_t>& starts, int64_t length) {
    sums[0].sub_(model_.Score(Windows(validation_, starts, length), layers, {}).sum(at::kDouble));
  };
  const Share share = group_.ShareOf(targets / context);
  for (int64_t first = share.begin; first < share.end; first += micro_batch_) {
    if (wants_to_stop()) {
      sums[1].fill_(1);
      break;
    }
    std::vector<int64_t> starts;
    for (int64_t i = first; i < std::min(first + micro_batch_, share.end); ++i)
      starts.push_back(i * context);
    add(starts, context);
  }
  if (const int64_t rest = targets % context; rest > 0 && group_.rank() == 0)
    add({targets - rest}, rest);
  group_.Sum(sums);
  if (sums[1].item<double>() > 0) return std::nullopt;
  return sums[0].item<double>() / static_cast<double>(targets);
}

NamedTensors Trainer::State() const {
  NamedTensors state = model_.Tensors();
  state.merge(optimizer_->State());
  return state;
}

}  // namespace ablate
