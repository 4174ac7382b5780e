#include "worker/engine/train/batch_source.h"

#include <filesystem>
#include <format>
#include <span>
#include <utility>

#include "ablate/probes.h"
#include "ablate/token_shard.h"
#include "common/base/error.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/runtime/random.h"
#include "worker/engine/train/data_order.h"

namespace ablate {
namespace {

// Of a matrix from HostIds.
std::span<int64_t> HostRow(const at::Tensor& ids, int64_t row) {
  return {ids.data_ptr<int64_t>() + row * ids.size(1), static_cast<size_t>(ids.size(1))};
}

at::Tensor SendIds(const at::Tensor& ids, at::Device device) {
  return ids.to(device, at::kLong, /*non_blocking=*/true);
}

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

// Neighbouring windows share one token, so that each token is a target once an epoch.
class TextBatches : public BatchSource {
 public:
  TextBatches(const RunSpec& run, const std::filesystem::path& dir, at::Device device)
      : context_(run.model.context),
        device_(device),
        train_(OpenShard(dir / kTrainShard, run.model.vocabulary, context_ + 1)),
        validation_(OpenShard(dir / kValidationShard, run.model.vocabulary, 2)),
        order_(run.seed, (train_.size() - 1) / context_) {}

  Batch Training(int64_t first, int64_t count) const override {
    return Windows(train_, count, context_, [&](int64_t i) { return order_.Window(first + i); });
  }

  int64_t held_out_sequences() const override { return (validation_.size() - 1) / context_; }

  Batch HeldOut(int64_t first, int64_t count) const override {
    return Windows(validation_, count, context_, [&](int64_t i) { return first + i; });
  }

  std::optional<Batch> HeldOutRest() const override {
    const int64_t rest = (validation_.size() - 1) % context_;
    if (rest == 0) return std::nullopt;
    return Windows(validation_, 1, rest, [&](int64_t /*i*/) { return held_out_sequences(); });
  }

  std::vector<int64_t> FixedTokens() const override {
    std::vector<int64_t> tokens(context_);
    train_.Read(0, tokens);
    return tokens;
  }

 private:
  template <typename WindowOfRow>
  Batch Windows(const TokenShard& shard, int64_t count, int64_t length,
                const WindowOfRow& window_of) const {
    const at::Tensor windows = HostIds({count, length + 1}, device_);
    for (int64_t i = 0; i < count; ++i) shard.Read(window_of(i) * context_, HostRow(windows, i));
    return Batch::OfWindows(SendIds(windows, device_));
  }

  int64_t context_;
  at::Device device_;
  TokenShard train_;
  TokenShard validation_;
  DataOrder order_;
};

class ProbeBatches : public BatchSource {
 public:
  ProbeBatches(RunSpec run, at::Device device) : run_(std::move(run)), device_(device) {}

  Batch Training(int64_t first, int64_t count) const override {
    return Examples(RandomKey(run_.seed, "probe examples"), first, count, device_);
  }

  int64_t held_out_sequences() const override { return kHeldOutExamples; }

  Batch HeldOut(int64_t first, int64_t count) const override {
    return Examples(RandomKey(0, "held-out probe examples"), first, count, device_);
  }

  std::vector<int64_t> FixedTokens() const override {
    const Batch example = Examples(RandomKey(0, "fixed probe example"), 0, 1, at::kCPU);
    const std::span<const int64_t> ids = HostRow(example.ids, 0);
    return {ids.begin(), ids.end()};
  }

 private:
  Batch Examples(uint64_t key, int64_t first, int64_t count, at::Device device) const {
    const ProbeKind& kind = ProbeNamed(run_.probe->name);
    const at::Tensor ids = HostIds({count, run_.model.context}, device);
    const at::Tensor targets = HostIds({count, run_.probe->answers}, device);
    const at::Tensor places = HostIds({count, run_.probe->answers}, device);
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t own_key = RandomBits(key, first + i);
      uint64_t draws = 0;
      kind.draw(run_.model.vocabulary, [&] { return RandomBits(own_key, draws++); },
                {HostRow(ids, i), HostRow(places, i), HostRow(targets, i)});
      for (int64_t& place : HostRow(places, i)) place += i * run_.model.context;
    }
    return {SendIds(ids, device), SendIds(targets, device), SendIds(places, device)};
  }

  RunSpec run_;
  at::Device device_;
};

}  // namespace

std::unique_ptr<BatchSource> OpenBatches(const AttemptSpec& spec, at::Device device) {
  if (spec.run.probe) return std::make_unique<ProbeBatches>(spec.run, device);
  return std::make_unique<TextBatches>(spec.run, spec.dataset_dir, device);
}

}  // namespace ablate
