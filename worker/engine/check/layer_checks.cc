#include "worker/engine/check/layer_checks.h"

#include <algorithm>
#include <array>
#include <format>
#include <new>
#include <utility>

#include "common/base/error.h"
#include "worker/engine/check/decoding.h"
#include "worker/engine/check/determinism.h"
#include "worker/engine/check/gradients.h"
#include "worker/engine/check/leaks.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/failure.h"

namespace ablate {
namespace {

// Odd, so that they end inside a block, and the longer ones beyond the borders of several.
constexpr int64_t kShortLength = 19;
constexpr int64_t kQuickLength = 67;
constexpr int64_t kMiddleLength = 267;
constexpr int64_t kLongestLength = 4096;

MixerFinding FindingOf(const std::optional<std::string>& fault, std::string otherwise) {
  if (fault) return {MixerStatus::kFailed, *fault};
  return {MixerStatus::kPassed, std::move(otherwise)};
}

class LayerChecker {
 public:
  LayerChecker(const ProbeSite& site, ProbeDepth depth)
      : site_(site),
        depth_(depth),
        probe_(site),
        short_(std::min(site.model.context, kShortLength)),
        middle_(std::min(site.model.context,
                         depth == ProbeDepth::kThorough ? kMiddleLength : kQuickLength)),
        long_(depth == ProbeDepth::kThorough ? std::min(site.model.context, kLongestLength)
                                             : middle_) {}

  LayerFindings Run(ProbeScope scope) {
    const bool all = scope == ProbeScope::kAll && depth_ != ProbeDepth::kGlance;
    if (all) {
      Try(MixerCheck::kForward, &LayerChecker::Forward);
      Try(MixerCheck::kGradients, &LayerChecker::OneBackwardPass);
    }
    if (depth_ != ProbeDepth::kGlance) {
      Try(MixerCheck::kDeterminism, &LayerChecker::Determinism);
      Try(MixerCheck::kBatch, &LayerChecker::Batch);
    }
    Try(MixerCheck::kCausality, &LayerChecker::Causality);
    if (depth_ != ProbeDepth::kGlance)
      Try(MixerCheck::kDecoding, all ? &LayerChecker::Decoding : &LayerChecker::ShortDecoding);
    if (all) {
      Try(MixerCheck::kGradients, &LayerChecker::Gradients);
      Try(MixerCheck::kBf16, &LayerChecker::Bf16);
    }
    findings_.unread_options = probe_.mixer().Audit().unread_options;
    return findings_;
  }

 private:
  // After one error, the others are most likely the same again.
  void Try(MixerCheck check, MixerFinding (LayerChecker::*run)()) {
    try {
      findings_.checks[check] = (this->*run)();
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      if (!std::exchange(has_thrown_, true))
        findings_.checks[check] = {MixerStatus::kFailed, MessageOf(error)};
    }
  }

  bool Failed(MixerCheck check) const {
    const auto found = findings_.checks.find(check);
    return found != findings_.checks.end() && found->second.status == MixerStatus::kFailed;
  }

  MixerFinding Forward() {
    for (const int64_t length : {long_, short_, std::min<int64_t>(short_, 2), int64_t{1}}) {
      for (const ProbeMode mode : kProbeModes) {
        if (auto fault = FindBadOutput(length, mode)) return {MixerStatus::kFailed, *fault};
      }
    }
    const Tensor input = probe_.RandomInput(1, short_);
    findings_.has_map = probe_.HasMap(input);

    const int64_t kept = (short_ + 1) / 2;
    const Tensor whole = probe_.Output(input, ProbeMode::kEvaluation).narrow(1, 0, kept);
    const Tensor start = probe_.Output(input.narrow(1, 0, kept), ProbeMode::kEvaluation);
    if (SizeOf(start - whole) > 1e-2 * SizeOf(whole)) {
      return {MixerStatus::kWarning,
              "its outputs depend on the sequence's length, so generation and tasks will not see "
              "what training did"};
    }
    return {MixerStatus::kPassed, std::format("finite at lengths from 1 to {}", long_)};
  }

  std::optional<std::string> FindBadOutput(int64_t length, ProbeMode mode) {
    const std::string when = std::format("at a length of {}, in {}", length, ModeName(mode));
    try {
      const Tensor output =
          probe_.Output(probe_.RandomInput(length > short_ ? 1 : 2, length), mode);
      const Tensor places = (~output.isfinite()).nonzero();
      if (places.numel() == 0) return {};
      return std::format("{}, the output at position {} is not finite", when,
                         places[0][1].item<int64_t>());
    } catch (const BadInput& error) {
      throw BadInput(std::format("{}:\n{}", when, error.what()));
    }
  }

  // So that an error there is not laid to the next check that needs a gradient.
  MixerFinding OneBackwardPass() {
    probe_.Gradient(probe_.RandomInput(2, short_), probe_.RandomOutput(2, short_),
                    ProbeMode::kTraining);
    return {};
  }

  MixerFinding Determinism() {
    return FindingOf(FindIndeterminism(site_, short_), "outputs and gradients repeat bit for bit");
  }

  MixerFinding Batch() {
    auto leak = FindLeakBetweenSequences(probe_, short_);
    if (!leak && depth_ == ProbeDepth::kThorough && middle_ > short_)
      leak = FindLeakBetweenSequences(probe_, middle_);
    return FindingOf(leak, "no sequence of a batch reaches another");
  }

  MixerFinding Causality() {
    const bool alone = Failed(MixerCheck::kBatch);
    std::vector<LeakSearch> searches = {
        {short_, depth_ == ProbeDepth::kGlance ? 2 : short_, alone}};
    // A search costs its tokens, so a short context has more cuts.
    const int64_t tokens = depth_ == ProbeDepth::kThorough ? 4096 : 0;
    for (const int64_t length : {middle_, long_}) {
      if (depth_ != ProbeDepth::kGlance && length > searches.back().length)
        searches.push_back({length, std::max<int64_t>(tokens / length, 3), alone});
    }
    for (const LeakSearch& search : searches) {
      if (auto leak = FindLeakFromTheFuture(probe_, search)) return {MixerStatus::kFailed, *leak};
    }
    return {MixerStatus::kPassed,
            std::format("no output depends on a later input, at lengths to {}",
                        searches.back().length)};
  }

  MixerFinding Decoding() { return DecodingUpTo(middle_, long_); }
  MixerFinding ShortDecoding() { return DecodingUpTo(short_, short_); }

  MixerFinding DecodingUpTo(int64_t stepped, int64_t longest) {
    // No step can equal a full pass that has one of these faults.
    if (Failed(MixerCheck::kForward) || Failed(MixerCheck::kDeterminism) ||
        Failed(MixerCheck::kCausality) || Failed(MixerCheck::kBatch) || !HasOwnStep(probe_)) {
      return {};
    }
    const auto fault = FindWrongDecoding(probe_, stepped, longest);
    decodes_ = !fault;
    return FindingOf(fault,
                     std::format("its steps equal the full pass, at lengths to {}", longest));
  }

  MixerFinding Gradients() {
    if (auto fault = FindUnusableGradient(probe_, long_)) return {MixerStatus::kFailed, *fault};
    if (!probe_.mixer().Audit().exact_gradients)
      return {MixerStatus::kWarning, "finite, but not compared, since exact_gradients is False"};
    // Differences mean nothing where the output changes by itself.
    if (Failed(MixerCheck::kDeterminism) || Failed(MixerCheck::kForward)) return {};
    return FindingOf(FindWrongGradient(site_, short_), "finite, and equal to finite differences");
  }

  MixerFinding Bf16() {
    if (Failed(MixerCheck::kDeterminism) || Failed(MixerCheck::kForward)) return {};
    const auto kernels = MakeKernels(KernelChoice::kBest, site_.kernels.device(), at::kBFloat16);
    MixerProbe narrow({site_.model, site_.layer, *kernels});
    // Most CPUs have no fast products in bf16.
    const int64_t length = depth_ == ProbeDepth::kThorough ? middle_ : short_;
    if (auto fault = FindUnusableGradient(narrow, length)) return {MixerStatus::kFailed, *fault};
    const Tensor input = probe_.RandomInput(1, length);
    const Tensor expected = probe_.Output(input, ProbeMode::kEvaluation);
    Tensor output = narrow.Output(input, ProbeMode::kEvaluation);
    if (decodes_) {
      const Tensor decoded = DecodedOutput(narrow, input, std::max<int64_t>(length - 4, 1));
      if (!IsFinite(decoded) || SizeOf(decoded - expected) > SizeOf(output - expected))
        output = decoded;
    }
    if (!IsFinite(output)) return {MixerStatus::kFailed, "the output is not finite"};
    // A mixer may have a path of its own for bf16.
    if (!Failed(MixerCheck::kCausality) && !Failed(MixerCheck::kBatch)) {
      if (auto leak = FindLeakFromTheFuture(narrow, {short_, 3, false}))
        return {MixerStatus::kFailed, *leak};
    }
    const double error = SizeOf(output - expected) / std::max(SizeOf(expected), 1e-30);
    return {error > 0.1 ? MixerStatus::kWarning : MixerStatus::kPassed,
            std::format("the output is {:.1f}% from that in float32", 100 * error)};
  }

  const ProbeSite& site_;
  ProbeDepth depth_;
  MixerProbe probe_;
  int64_t short_;
  int64_t middle_;
  int64_t long_;
  LayerFindings findings_;
  bool has_thrown_ = false;
  bool decodes_ = false;  // With a Step of its own, which has passed.
};

}  // namespace

std::string_view NameOf(MixerCheck check) {
  constexpr std::array kNames = {"loading", "forward",   "determinism", "causality",
                                 "batch",   "gradients", "bf16",        "decoding"};
  return kNames.at(static_cast<size_t>(check));
}

std::string_view NameOf(MixerStatus status) {
  constexpr std::array kNames = {"skipped", "passed", "warning", "failed"};
  return kNames.at(static_cast<size_t>(status));
}

LayerFindings CheckBeyondContext(const ProbeSite& site, int64_t length) {
  // What is sized by the context fails just above it, and the true length may not fit here.
  const int64_t tried = std::min(length, std::max(site.model.context + 1, kLongestLength));
  try {
    MixerProbe probe(site);
    const Tensor input = probe.RandomInput(1, tried);
    probe.Output(input, ProbeMode::kEvaluation);
    if (HasOwnStep(probe)) DecodedOutput(probe, input, tried - 1);
    return {};
  } catch (const BadInput& error) {
    const std::string detail = std::format(
        "eval.contexts has {}, so it must take more than config.context tokens, but at {}:\n{}",
        length, tried, error.what());
    return {{{MixerCheck::kForward, {MixerStatus::kFailed, detail}}}};
  }
}

LayerFindings CheckLayer(const ProbeSite& site, ProbeDepth depth, ProbeScope scope) {
  try {
    return LayerChecker(site, depth).Run(scope);
  } catch (const BadInput& error) {
    return {{{MixerCheck::kLoading, {MixerStatus::kFailed, error.what()}}}};
  }
}

}  // namespace ablate
