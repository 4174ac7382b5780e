#include "worker/engine/check/decoding.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <string_view>
#include <vector>

#include "common/base/error.h"

namespace ablate {
namespace {

Cache CacheFor(const Tensor& input) { return {1, input.size(1), input.device()}; }

// The positions of `input` from the cache's length to `end`.
Tensor StepTo(const MixerProbe& probe, const Tensor& input, int64_t end, Cache& cache) {
  const int64_t begin = cache.length();
  try {
    return probe.Step(input.slice(1, begin, end), cache);
  } catch (const BadInput& error) {
    throw BadInput(std::format("decoding with a batch of {}, from position {} to {}:\n{}",
                               input.size(0), begin, end - 1, error.what()));
  }
}

// What Forward gives for an input, and how far rounding may take Step from that.
class FullPass {
 public:
  FullPass(MixerProbe& probe, const Tensor& input)
      : output_(probe.Output(input, ProbeMode::kEvaluation)) {
    const Tensor sizes = output_.norm(2, {2});
    scales_ = sizes.maximum(sizes.mean()).clamp_min(1e-30);
    // Tight, since a fault such as a wrong position has little effect on an untrained mixer. It is
    // wider for one that is sensitive, or that rounds to half precision inside.
    const Tensor moved = input * (1 + 1e-5 * probe.Normal(input.sizes()));
    const Tensor noise = ErrorsOf(probe.Output(moved, ProbeMode::kEvaluation), 0);
    tolerance_ = std::clamp(10 * noise.max().item<double>(), 1e-4, 2e-2);
  }

  // `decoded` has the positions from `begin` on. `when` says how they were decoded.
  std::optional<std::string> FindDifference(const Tensor& decoded, int64_t begin,
                                            std::string_view when) const {
    const Tensor errors = ErrorsOf(decoded, begin).amax(0);
    const Tensor places = (~(errors <= tolerance_)).nonzero();
    if (places.numel() == 0) return {};
    const auto first = places[0][0].item<int64_t>();
    const auto error = errors[first].item<double>();
    if (!std::isfinite(error)) {
      return std::format("at position {}, the decoding step's output is not finite, {}",
                         begin + first, when);
    }
    return std::format(
        "at position {}, the decoding step's output is {:.3g}% from the full pass's, where "
        "rounding explains {:.2g}%, {}",
        begin + first, 100 * error, 100 * tolerance_, when);
  }

 private:
  // [B, L], as shares of the output's size.
  Tensor ErrorsOf(const Tensor& found, int64_t begin) const {
    const int64_t length = found.size(1);
    return (found - output_.narrow(1, begin, length)).norm(2, {2}) /
           scales_.narrow(1, begin, length);
  }

  Tensor output_;
  Tensor scales_;
  double tolerance_ = 0;
};

std::optional<std::string> FindWrongSteps(MixerProbe& probe, int64_t batch, int64_t length,
                                          int64_t prompt) {
  const Tensor input = probe.RandomInput(batch, length);
  const FullPass full(probe, input);
  const Tensor decoded = DecodedOutput(probe, input, prompt);
  if (auto fault = full.FindDifference(
          decoded.slice(1, 0, prompt), 0,
          std::format("in a first step of length {}; with an empty cache it must do what the full "
                      "pass does",
                      prompt))) {
    return fault;
  }
  if (prompt == length) return {};
  return full.FindDifference(
      decoded.slice(1, prompt), prompt,
      std::format("after a first step of length {}; the cache must hold all that earlier positions "
                  "leave behind, and positions count on from its length",
                  prompt));
}

std::optional<std::string> FindWrongUseOfCache(MixerProbe& probe, int64_t length) {
  const Tensor input = probe.RandomInput(3, length);
  const int64_t prompt = length / 2;
  Cache cache = CacheFor(input);
  StepTo(probe, input, prompt, cache);
  DecodedOutput(probe, probe.RandomInput(3, length), prompt);
  const Tensor order = at::tensor(std::vector<int64_t>{2, 0, 2, 1}).to(input.device());
  Cache selected = cache.Select(order);
  if (auto fault = FullPass(probe, input)
                       .FindDifference(StepTo(probe, input, length, cache), prompt,
                                       "when another batch is decoded in between; keep all state "
                                       "in the cache, and none in the "
                                       "mixer or in a global")) {
    return fault;
  }
  const Tensor reordered = input.index_select(0, order);
  return FullPass(probe, reordered)
      .FindDifference(StepTo(probe, reordered, length, selected), prompt,
                      "when the cache's sequences are copied in another order; the first dimension "
                      "of each tensor there must count the sequences");
}

}  // namespace

bool HasOwnStep(MixerProbe& probe) {
  const Tensor input = probe.RandomInput(2, 1);
  Cache cache = CacheFor(input);
  StepTo(probe, input, 1, cache);
  return !cache.HasStandIn();
}

Tensor DecodedOutput(const MixerProbe& probe, const Tensor& input, int64_t prompt) {
  Cache cache = CacheFor(input);
  std::vector<Tensor> outputs;
  for (int64_t end = prompt; end <= input.size(1); ++end)
    outputs.push_back(StepTo(probe, input, end, cache));
  return at::cat(outputs, 1);
}

std::optional<std::string> FindWrongDecoding(MixerProbe& probe, int64_t stepped, int64_t longest) {
  constexpr int64_t kFewSteps = 8;
  if (auto fault = FindWrongSteps(probe, 2, stepped, 1)) return fault;
  if (longest < 2) return {};
  if (auto fault = FindWrongSteps(probe, 1, longest, longest - std::min(longest / 2, kFewSteps)))
    return fault;
  return FindWrongUseOfCache(probe, std::min(longest, 2 * kFewSteps));
}

}  // namespace ablate
