#include "worker/engine/storage/rotary_scaling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <format>
#include <functional>
#include <numbers>
#include <optional>

#include "common/base/error.h"

namespace ablate {
namespace {

// For a pair of channels, how much of the slowing applies: from 0 for the fast ones, which keep
// their rate, to 1.
using SlowedShare = std::function<double(double pair)>;

double ScalingParameter(const Json& parameters, const char* key,
                        std::optional<double> otherwise = std::nullopt) {
  const Json value = parameters.value(key, Json());
  if (value.is_null() && otherwise) return *otherwise;
  if (!value.is_number() || value <= 0) {
    throw BadInput(std::format("{} must be given, as a number above 0", key));
  }
  return value;
}

// How often the fastest pair turns within the context that the model was first trained on.
double MostTurns(const Json& parameters) {
  return ScalingParameter(parameters, "original_max_position_embeddings") / (2 * std::numbers::pi);
}

SlowedShare Llama3Share(const Json& parameters, double theta, double pairs) {
  const double low = ScalingParameter(parameters, "low_freq_factor");
  const double high = ScalingParameter(parameters, "high_freq_factor");
  if (high < low) throw BadInput("high_freq_factor must not be below low_freq_factor");
  return [=, most = MostTurns(parameters)](double pair) {
    const double turns = most * std::pow(theta, -pair / pairs);
    return std::clamp((high - turns) / (high - low), 0.0, 1.0);
  };
}

SlowedShare YarnShare(const Json& parameters, double theta, double pairs) {
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(MostTurns(parameters) / turns) / std::log(theta);
  };
  double first = pair_that_turns(ScalingParameter(parameters, "beta_fast", 32));
  double last = pair_that_turns(ScalingParameter(parameters, "beta_slow", 1));
  if (parameters.value("truncate", true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  const double width = first == last ? 0.001 : last - first;
  return [=](double pair) { return std::clamp((pair - first) / width, 0.0, 1.0); };
}

double YarnGain(const Json& parameters, double factor) {
  const auto gain = [&](double weight) {
    return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
  };
  const double above = ScalingParameter(parameters, "mscale", 0);
  const double below = ScalingParameter(parameters, "mscale_all_dim", 0);
  return ScalingParameter(parameters, "attention_factor",
                          above > 0 && below > 0 ? gain(above) / gain(below) : gain(1));
}

}  // namespace

void ReadRotaryScaling(const Json& parameters, ModelConfig& model) {
  const Json type = parameters.value("rope_type", parameters.value("type", Json("default")));
  if (type == "default") return;
  if (type != "linear" && type != "llama3" && type != "yarn") {
    throw BadInput(
        std::format("rotary scaling of type {} is not implemented, only linear, llama3 and yarn",
                    DumpJson(type)));
  }
  const double factor = ScalingParameter(parameters, "factor");
  const int64_t pairs = model.head_dim() / 2;
  SlowedShare share = [](double /*pair*/) { return 1.0; };
  if (type == "llama3") {
    share = Llama3Share(parameters, model.rope_theta, static_cast<double>(pairs));
  } else if (type == "yarn") {
    share = YarnShare(parameters, model.rope_theta, static_cast<double>(pairs));
    model.rotary_gain = YarnGain(parameters, factor);
  }
  for (int64_t pair = 0; pair < pairs; ++pair) {
    model.rotary_scales.push_back(std::lerp(1.0, 1 / factor, share(static_cast<double>(pair))));
  }
}

}  // namespace ablate
