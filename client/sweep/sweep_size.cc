#include "client/sweep/sweep_size.h"

#include <format>

#include "common/base/text/spelling.h"
#include "common/study/procedures/fewest_layers.h"
#include "common/study/submission.h"

namespace ablate::sweep {
namespace {

constexpr int64_t kMaxLayersAndFixedTokens = 20'000'000;
constexpr int64_t kMaxCodeAndOptionBytes = 200'000'000;

}  // namespace

int64_t SweepSize::Seeds(bool is_tuned) const {
  return std::ssize(sweep_.seeds) + (is_tuned ? std::ssize(sweep_.tune->seeds) : 0);
}

void SweepSize::Add(const Draft& draft, bool is_tuned) {
  const int64_t trials = kSearchSeeds + kTrialsForEachLayer * draft.shape.layers();
  const int64_t seeds = Seeds(is_tuned) + (draft.placement == kSearchPlacement ? trials : 0);
  const bool has_tokens = draft.ReadsFixedText() && draft.settings.Find("data.fixed_text");
  runs_ += seeds;
  layers_and_tokens_ += seeds * (draft.shape.layers() + (has_tokens ? draft.shape.context : 0));
  for (const Part& part : draft.parts) {
    code_and_option_bytes_ +=
        seeds * (std::ssize(part.mixer.python.source) + std::ssize(part.mixer.options));
  }
}

void SweepSize::AddModules(const ModelConfig& model, bool is_tuned) {
  for (const MixerConfig& mixer : model.mixer_configs) {
    for (const auto& [path, text] : mixer.python.modules) {
      code_and_option_bytes_ += Seeds(is_tuned) * std::ssize(text);
    }
  }
}

void SweepSize::RequireRoomFor(int64_t cells) const {
  if (runs_ + cells * Seeds(false) > kMaxRunsInSweep) {
    sweep_.where.Fail(std::format(
        "arms, seeds, grid and tuned values multiply past the limit of {} runs; split the sweep",
        WithCommas(kMaxRunsInSweep)));
  }
  if (layers_and_tokens_ > kMaxLayersAndFixedTokens) {
    sweep_.where.Fail(std::format(
        "the runs' layers and fixed tokens add up past the limit of {}; split the sweep",
        WithCommas(kMaxLayersAndFixedTokens)));
  }
  if (code_and_option_bytes_ > kMaxCodeAndOptionBytes) {
    sweep_.where.Fail(std::format(
        "the runs' Python files and options add up past the limit of {} bytes; split the sweep",
        WithCommas(kMaxCodeAndOptionBytes)));
  }
}

}  // namespace ablate::sweep
