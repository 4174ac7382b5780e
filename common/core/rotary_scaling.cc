#include "common/core/rotary_scaling.h"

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
  return ScalingParameter(parameters, kFirstContext) / (2 * std::numbers::pi);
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

std::string RotaryScalingText(const Json& parameters) {
  const Json type = parameters.value("rope_type", parameters.value("type", Json("default")));
  if (type == "default") return "{}";
  std::vector<const char*> keys = {"factor"};
  if (type == "llama3") {
    keys.insert(keys.end(), {kFirstContext, "low_freq_factor", "high_freq_factor"});
  } else if (type == "yarn") {
    keys.insert(keys.end(), {kFirstContext, "beta_fast", "beta_slow", "truncate", "mscale",
                             "mscale_all_dim", "attention_factor"});
    if (!parameters.value("truncate", Json(true)).is_boolean())
      throw BadInput("truncate must be true or false");
  } else if (type != "linear") {
    throw BadInput(
        std::format("rotary scaling of type {} is not implemented, only linear, llama3 and yarn",
                    DumpJson(type)));
  }
  Json scaling = {{"rope_type", type}};
  for (const char* key : keys) {
    if (!parameters.value(key, Json()).is_null()) scaling[key] = parameters[key];
  }
  return DumpJson(scaling);
}

RotaryScaling RotaryScalingOf(const ModelConfig& model) {
  if (model.rotary_scaling == "{}") return {};
  const Json parameters = ParseJson(model.rotary_scaling, "the rotary scaling");
  const double factor = ScalingParameter(parameters, "factor");
  const int64_t pairs = model.head_dim() / 2;
  RotaryScaling scaling;
  SlowedShare share = [](double /*pair*/) { return 1.0; };
  if (parameters.at("rope_type") == "llama3") {
    share = Llama3Share(parameters, model.rope_theta, static_cast<double>(pairs));
  } else if (parameters.at("rope_type") == "yarn") {
    share = YarnShare(parameters, model.rope_theta, static_cast<double>(pairs));
    scaling.gain = YarnGain(parameters, factor);
  }
  for (int64_t pair = 0; pair < pairs; ++pair)
    scaling.rates.push_back(std::lerp(1.0, 1 / factor, share(static_cast<double>(pair))));
  return scaling;
}

void ValidateRotaryScaling(const ModelConfig& model) {
  if (model.rotary_scaling == "{}") return;
  if (RotaryScalingText(ParseJson(model.rotary_scaling, "the rotary scaling")) !=
      model.rotary_scaling) {
    throw BadInput("the rotary scaling has a parameter that its rope_type does not take");
  }
  if (model.has_python()) throw BadInput("rotary scaling is not implemented for a Python variant");
  RotaryScalingOf(model);
}

}  // namespace ablate
