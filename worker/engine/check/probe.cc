#include "worker/engine/check/probe.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros_like.h>

#include <optional>

#include "ablate/variants.h"
#include "worker/engine/model/rotary.h"
#include "worker/engine/model/training_pass.h"
#include "worker/engine/python/pairing.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

// Without a prefix, the tensors have the names that their author gave them.
std::unique_ptr<Mixer> MixerAt(const ProbeSite& site, Parameters& parameters) {
  return MakeMixer({site.model, site.kernels, parameters, "", site.layer});
}

// Every pass in training mode draws the same random numbers.
std::optional<TrainingPass> Enter(ProbeMode mode) {
  if (mode == ProbeMode::kEvaluation) return std::nullopt;
  return std::make_optional<TrainingPass>(1);
}

}  // namespace

std::string_view ModeName(ProbeMode mode) {
  return mode == ProbeMode::kTraining ? "training mode" : "evaluation mode";
}

MixerProbe::MixerProbe(const ProbeSite& site)
    : site_(site),
      random_(at::detail::createCPUGenerator(0)),
      parameters_(site.kernels.device()),
      mixer_(MixerAt(site_, parameters_)) {
  parameters_.Allocate();
  parameters_.Initialize(0);
  // Towards 0, so that a rate between 0 and 1 stays there.
  parameters_.values().mul_(0.98);
  for (const auto& [name, values] : parameters_.Named(parameters_.values())) {
    if (values.all().item<bool>()) continue;
    const Tensor small = Normal(values.sizes()) * 0.02;
    values.add_((values.dim() < 2 ? small.abs() : small) * (values == 0));
  }
  if (VariantNamed(model().layer_mixers[site.layer]).fixed_stream != FixedStream::kNone)
    fixed_ = RandomOutput(1, model().context);
}

Tensor MixerProbe::Normal(at::IntArrayRef sizes) {
  return at::randn(sizes, random_, at::kFloat).to(site_.kernels.device());
}

Tensor MixerProbe::Uniform(at::IntArrayRef sizes) {
  return at::rand(sizes, random_, at::kFloat).to(site_.kernels.device());
}

Tensor MixerProbe::RandomInput(int64_t batch, int64_t length) {
  return Normal({batch, length, 2 * model().hidden});
}

Tensor MixerProbe::RandomOutput(int64_t batch, int64_t length) {
  return Normal({batch, length, model().hidden});
}

MixerInput MixerProbe::InputOf(const Tensor& input, int64_t start) const {
  const auto half = [input, dtype = site_.kernels.dtype()](int64_t index) {
    return input.chunk(2, 2)[index].to(dtype).contiguous();
  };
  const int64_t length = input.size(1);
  const RotaryTable table = MakeRotaryTable(model(), start + length, input.device());
  return {half(0),
          {table.cos.slice(0, start), table.sin.slice(0, start)},
          [half] { return half(1); },
          fixed_.defined() ? fixed_.narrow(1, start, length).to(site_.kernels.dtype()) : Tensor()};
}

Tensor MixerProbe::Output(const Tensor& input, ProbeMode mode) const {
  const auto pass = Enter(mode);
  const at::AutoGradMode gradients(mode == ProbeMode::kTraining);
  NoteWork();
  // A copy, in case the mixer writes its next result to the same memory.
  return mixer_->Forward(InputOf(input)).detach().to(at::kFloat).clone();
}

Tensor MixerProbe::Gradient(const Tensor& input, const Tensor& weights, ProbeMode mode) {
  const auto pass = Enter(mode);
  const at::AutoGradMode gradients(true);
  NoteWork();
  parameters_.Gradients().zero_();
  const Tensor leaf = input.detach().requires_grad_();
  const Tensor output = mixer_->Forward(InputOf(leaf));
  if (output.requires_grad()) output.backward(weights.to(output.scalar_type()).clone());
  return leaf.grad().defined() ? leaf.grad() : at::zeros_like(input);
}

bool MixerProbe::HasMap(const Tensor& input) const {
  const at::NoGradGuard no_gradients;
  return mixer_->Map(InputOf(input)).has_value();
}

Tensor MixerProbe::Step(const Tensor& input, Cache& cache) const {
  const at::NoGradGuard no_gradients;
  NoteWork();
  const Tensor output = mixer_->Step(InputOf(input, cache.length()), cache.layer(0));
  cache.Advance(input.size(1));
  return output.to(at::kFloat).clone();
}

MixerCensus TakeCensus(const ProbeSite& site) {
  Parameters parameters(site.kernels.device());
  MixerAt(site, parameters);
  return {parameters.count(), SharedStart(parameters, "", site.model)};
}

bool IsFinite(const Tensor& x) { return x.isfinite().all().item<bool>(); }

double SizeOf(const Tensor& x) { return x.to(at::kDouble).square().sum().sqrt().item<double>(); }

}  // namespace ablate
