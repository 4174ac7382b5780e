#include "worker/engine/check/leaks.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <bit>
#include <format>
#include <functional>
#include <vector>

#include "worker/engine/runtime/random.h"

namespace ablate {
namespace {

constexpr double kShake = 2e-3;
// An effect is a leak if its mean over the repeats is this many times their standard deviation.
constexpr double kLeakOverNoise = 5;
constexpr int kRepeats = 10;
// Where it is not even this after three, it is rounding.
constexpr double kSuspectOverNoise = 2;
// About what a mask of -70 lets through a softmax.
constexpr double kLeastEffect = 1e-30;

struct LeakPlace {
  int64_t sequence;
  int64_t position;
};

// Of an input and a second random tensor: [B, L, any], and 0 where nothing leaks.
using LeakEffect = std::function<Tensor(const Tensor& input, const Tensor& second)>;

// The first place at which the effect is more than rounding.
std::optional<LeakPlace> FindSteadyEffect(MixerProbe& probe, const LeakEffect& effect,
                                          const Tensor& input, const Tensor& second) {
  Tensor sum = effect(input, second);
  if (!sum.any().item<bool>()) return {};
  sum = sum.to(at::kDouble);
  Tensor squares = sum.square().sum(2);

  const auto shaken = [&](const Tensor& x) { return x * (1 - kShake * probe.Uniform(x.sizes())); };
  const Tensor& parameters = probe.parameters().values();
  const Tensor original = parameters.clone();
  Tensor places;
  for (int count = 2; count <= kRepeats; ++count) {
    parameters.copy_(shaken(original));
    const Tensor sample = effect(shaken(input), shaken(second)).to(at::kDouble);
    sum.add_(sample);
    squares.add_(sample.square().sum(2));
    const Tensor signal = (sum / count).square().sum(2);
    const Tensor noise = (squares - count * signal) / (count - 1);
    const double factor = count == kRepeats ? kLeakOverNoise : kSuspectOverNoise;
    places =
        ((signal > factor * factor * noise) & (signal > kLeastEffect * kLeastEffect)).nonzero();
    if (count >= 3 && places.numel() == 0) break;
  }
  parameters.copy_(original);
  if (places.numel() == 0) return {};
  return LeakPlace{places[0][0].item<int64_t>(), places[0][1].item<int64_t>()};
}

struct FoundLeak {
  LeakPlace place;
  bool is_input;  // The place is that of the input that leaked, not of the output that it reached.
  ProbeMode mode;
};

// The outputs where `watched` [B, L, 1] is true must not depend on the inputs where it is false.
std::optional<FoundLeak> FindLeakInto(MixerProbe& probe, const Tensor& watched) {
  const Tensor input = probe.RandomInput(watched.size(0), watched.size(1));
  for (const ProbeMode mode : kProbeModes) {
    const auto change = [&](const Tensor& x, const Tensor& other) {
      const Tensor before = probe.Output(x, mode);
      return (probe.Output(x.where(watched, other), mode) - before).masked_fill(~watched, 0);
    };
    if (const auto place = FindSteadyEffect(probe, change, input, probe.Normal(input.sizes())))
      return FoundLeak{*place, false, mode};

    // cuDNN's recurrent layers have no gradient in evaluation mode.
    if (mode == ProbeMode::kEvaluation && input.is_cuda()) continue;
    const auto gradient = [&](const Tensor& x, const Tensor& weights) {
      return probe.Gradient(x, weights * watched, mode).masked_fill(watched, 0);
    };
    const Tensor weights = probe.RandomOutput(input.size(0), input.size(1));
    if (const auto place = FindSteadyEffect(probe, gradient, input, weights))
      return FoundLeak{*place, true, mode};
  }
  return {};
}

// The first positions of the future. One that is odd lies inside any block, and the powers of two
// are where blocks meet.
std::vector<int64_t> CutsOf(const LeakSearch& search) {
  const int64_t last = search.length - 1;
  std::vector<int64_t> cuts;
  const auto add = [&](int64_t cut) {
    if (std::ssize(cuts) < search.cuts && cut <= last && std::ranges::count(cuts, cut) == 0)
      cuts.push_back(cut);
  };
  if (last < 1) return cuts;
  add((search.length / 3) | 1);
  add(last);
  for (uint64_t border = std::bit_floor<uint64_t>(last); border > 0; border /= 2)
    add(static_cast<int64_t>(border));
  for (uint64_t draw = 0; std::ssize(cuts) < std::min(search.cuts, last); ++draw)
    add(1 + static_cast<int64_t>(RandomBits(0, draw) % last));
  std::ranges::sort(cuts);
  return cuts;
}

}  // namespace

std::optional<std::string> FindLeakFromTheFuture(MixerProbe& probe, const LeakSearch& search) {
  constexpr int64_t kPassTokens = 1024;
  const std::vector<int64_t> cuts = CutsOf(search);
  const size_t batch = search.alone ? 1 : std::max<int64_t>(kPassTokens / search.length, 1);
  for (size_t first = 0; first < cuts.size(); first += batch) {
    const at::IntArrayRef part(&cuts[first], std::min(batch, cuts.size() - first));
    const Tensor past = at::arange(search.length, at::kLong) < at::tensor(part).unsqueeze(1);
    const auto leak =
        FindLeakInto(probe, past.unsqueeze(2).to(probe.parameters().values().device()));
    if (!leak) continue;
    const int64_t cut = part[leak->place.sequence];
    const std::string what =
        leak->is_input
            ? std::format("the output up to position {} has a gradient by the input at position {}",
                          cut - 1, leak->place.position)
            : std::format(
                  "changing the input from position {} on changed the output at position {}", cut,
                  leak->place.position);
    return std::format(
        "{} (of {} positions from 0, in {}); look at its masks, its padding and whatever it sums "
        "or normalises over time",
        what, search.length, ModeName(leak->mode));
  }
  return {};
}

std::optional<std::string> FindLeakBetweenSequences(MixerProbe& probe, int64_t length) {
  constexpr int64_t kSequences = 3;
  const auto options = probe.parameters().values().options().dtype(at::kLong);
  for (int64_t sequence = 0; sequence < kSequences; ++sequence) {
    const Tensor one = (at::arange(kSequences, options) == sequence).view({-1, 1, 1});
    const auto leak = FindLeakInto(probe, one.expand({-1, length, 1}));
    if (!leak) continue;
    const std::string what =
        leak->is_input
            ? std::format("the output of sequence {} has a gradient by position {} of sequence {}",
                          sequence, leak->place.position, leak->place.sequence)
            : std::format("changing the other sequences changed sequence {} at position {}",
                          sequence, leak->place.position);
    return std::format(
        "{} (in a batch of {}, in {}); look at its reshapes and whatever it sums or normalises "
        "over the batch",
        what, kSequences, ModeName(leak->mode));
  }
  return {};
}

}  // namespace ablate
