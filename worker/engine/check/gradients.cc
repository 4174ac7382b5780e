#include "worker/engine/check/gradients.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "worker/engine/ops/gradient.h"

namespace ablate {
namespace {

double RootMeanSquare(const Tensor& x) {
  return SizeOf(x) / std::sqrt(static_cast<double>(std::max<int64_t>(x.numel(), 1)));
}

double Dot(const Tensor& a, const Tensor& b) {
  return (a.to(at::kDouble) * b).sum().item<double>();
}

// At their initial size, a narrow model's Q and K have next to no effect.
void EnlargeMatrices(const Parameters& parameters) {
  for (const Parameter& parameter : parameters.all()) {
    if (parameter.role != Role::kMatrix || parameter.tensor.numel() == 0) continue;
    const Tensor values = Parameters::ViewOf(parameter, parameters.values());
    const int64_t columns = values.numel() / values.size(0);
    values.mul_(0.5 / std::sqrt(static_cast<double>(columns)) / RootMeanSquare(values));
  }
}

// Compares slopes of the sum of the output times random weights.
class SlopeTest {
 public:
  SlopeTest(MixerProbe& probe, int64_t length)
      : probe_(probe),
        input_(probe.RandomInput(2, length)),
        weights_(probe.RandomOutput(2, length)),
        output_(probe.Output(input_, ProbeMode::kTraining)) {}

  std::optional<std::string> Run() {
    const Tensor by_input = probe_.Gradient(input_, weights_, ProbeMode::kTraining);
    const Parameters& parameters = probe_.parameters();
    const NamedTensors gradients = parameters.Named(probe_.parameters().Gradients());
    for (const auto& [name, values] : parameters.Named(parameters.values())) {
      if (auto fault = Compare(name, values, gradients.at(name))) return fault;
    }
    return Compare("the input", input_, by_input);
  }

 private:
  // The gradient's own direction shows a wrong factor, and random ones show a missing term.
  std::optional<std::string> Compare(const std::string& name, const Tensor& values,
                                     const Tensor& gradient) {
    const double scale = std::max(RootMeanSquare(values), values.dim() < 2 ? 0.1 : 0.02);
    for (const Tensor& way :
         {gradient, probe_.Normal(values.sizes()), probe_.Normal(values.sizes())}) {
      if (!way.any().item<bool>()) continue;
      const Tensor direction = (way.to(at::kDouble) * (scale / RootMeanSquare(way))).to(at::kFloat);
      const double claimed = Dot(gradient, direction);
      if (const auto measured = ContradictingSlope(values, direction, claimed)) {
        return std::format(
            "the gradient of {} gives a slope of {:.3g} where the output has {:.3g}; look for a "
            "detach, a no_grad or a wrong backward, or if that is meant, as in a straight-through "
            "estimator, set `exact_gradients = False` in the class",
            name, claimed, *measured);
      }
    }
    return {};
  }

  // How far the two sides of a step disagree shows how far its slope can be trusted: that takes in
  // curvature, rounding, and a jump such as a top-k choice makes.
  std::optional<double> ContradictingSlope(const Tensor& values, const Tensor& direction,
                                           double claimed) const {
    constexpr double kTolerance = 0.03;
    constexpr double kRounding = 3e-7;
    const Tensor original = values.clone();
    const auto output_at = [&](double step) {
      values.copy_(original + step * direction);
      Tensor output = probe_.Output(input_, ProbeMode::kTraining);
      values.copy_(original);
      return output;
    };
    double slope = 0;
    for (const double step : {1e-3, 2e-4}) {
      const Tensor ahead = (output_at(step) - output_) / step;
      const Tensor behind = (output_ - output_at(-step)) / step;
      const Tensor change = (ahead + behind) / 2;
      slope = Dot(change, weights_);
      const double doubt = 2.5 * SizeOf(ahead - behind) + kRounding * SizeOf(output_) / step;
      const double usual = std::max(SizeOf(change), std::abs(claimed));
      // Where the step leaves the mixer's domain, there is nothing to compare with.
      if (!std::isfinite(doubt) || std::abs(slope - claimed) <= kTolerance * usual + doubt)
        return {};
    }
    return slope;
  }

  MixerProbe& probe_;
  Tensor input_;
  Tensor weights_;
  Tensor output_;
};

}  // namespace

std::optional<std::string> FindUnusableGradient(MixerProbe& probe, int64_t length) {
  Parameters& parameters = probe.parameters();
  // Shared, since the hooks stay on the leaves if the pass throws.
  const auto arrivals = std::make_shared<std::map<std::string, int>>();
  for (const Parameter& parameter : parameters.all()) {
    OnGradientReady(parameter.tensor,
                    [arrivals, name = parameter.parts.front().name] { ++(*arrivals)[name]; });
  }
  const Tensor by_input = probe.Gradient(probe.RandomInput(1, length),
                                         probe.RandomOutput(1, length), ProbeMode::kTraining);
  for (const Parameter& parameter : parameters.all()) OnGradientReady(parameter.tensor, nullptr);

  NamedTensors gradients = parameters.Named(parameters.Gradients());
  gradients["the input"] = by_input;
  for (const auto& [name, gradient] : gradients) {
    if (!IsFinite(gradient))
      return std::format("the gradient of {} is not finite at a length of {}", name, length);
  }
  for (const auto& [name, count] : *arrivals) {
    if (count > 1) {
      return std::format(
          "the gradient of {} arrives in {} parts, and ranks would sum it after the first; give "
          "torch.utils.checkpoint use_reentrant=False",
          name, count);
    }
  }
  return {};
}

std::optional<std::string> FindWrongGradient(const ProbeSite& site, int64_t length) {
  MixerProbe probe(site);
  EnlargeMatrices(probe.parameters());
  return SlopeTest(probe, length).Run();
}

}  // namespace ablate
