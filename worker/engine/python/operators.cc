#include "worker/engine/python/operators.h"
#include "worker/engine/ops/choice/make_kernels.h"

#include <ATen/ExpandUtils.h>
#include <ATen/Parallel.h>
#include <ATen/ops/addmm_cpu_dispatch.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mm_cpu_dispatch.h>
#include <torch/library.h>

#include <optional>

namespace ablate {
namespace {

thread_local const MixerInput* offered_input = nullptr;

// Its own, since a backward pass may call these when no mixer is running.
const Kernels& TunedCpu() {
  static const Kernels* const kernels =
      MakeKernels(KernelChoice::kTuned, at::kCPU, at::kFloat).release();
  return *kernels;
}

// A copy, since during decoding they are the cache's.
Tensor OfferedEmbeddings() {
  TORCH_CHECK(offered_input, "the embeddings are only there on the thread that runs the mixer");
  return offered_input->embeddings().clone();
}

Tensor TunedRotate(const Tensor& x, const Tensor& cos, const Tensor& sin) {
  return TunedCpu().Rotate(x, {cos, sin});
}

Tensor TunedAttention(const Tensor& q, const Tensor& k, const Tensor& v) {
  return TunedCpu().Attention(q, k, v, Weighting::kExponential);
}

// python/ablate_mixer/_recurrent.py has checked the arguments of these two.
Tensor OfferedRecurrence(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& log_decay,
                         const std::optional<Tensor>& strength, bool delta_rule,
                         const std::optional<Tensor>& state, bool tuned) {
  const Kernels portable(v.device(), v.scalar_type());
  return (tuned ? TunedCpu() : portable)
      .Recurrence({q, k, v, log_decay, strength.value_or(Tensor()), delta_rule},
                  state.value_or(Tensor()));
}

Tensor OfferedConvolution(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                          bool tuned) {
  const Kernels portable(x.device(), x.scalar_type());
  return (tuned ? TunedCpu() : portable).ShortConvolution(x, weight, bias.value_or(Tensor()));
}

// LibTorch keeps what is thin, and what is wrong, for which it has the messages.
bool SuitsTunedProduct(const Tensor& a, const Tensor& b) {
  const auto suits = [](const Tensor& x) {
    constexpr int64_t kLeastSize = 8;
    return x.dim() == 2 && x.scalar_type() == at::kFloat && x.size(0) >= kLeastSize &&
           x.size(1) >= kLeastSize;
  };
  return suits(a) && suits(b) && a.size(1) == b.size(0) && !at::in_parallel_region();
}

Tensor AsMatrix(const Tensor& x) {
  return (x.stride(0) == 1 && x.stride(1) >= x.size(0)) ? x : x.contiguous();
}

Tensor RoutedMm(const Tensor& a, const Tensor& b) {
  if (!SuitsTunedProduct(a, b)) return at::cpu::mm(a, b);
  Tensor out = at::empty({a.size(0), b.size(1)}, a.options());
  TunedCpu().Multiply(AsMatrix(a), AsMatrix(b), out, /*accumulate=*/false);
  return out;
}

Tensor RoutedAddmm(const Tensor& bias, const Tensor& a, const Tensor& b, const at::Scalar& beta,
                   const at::Scalar& alpha) {
  if (!SuitsTunedProduct(a, b) || !beta.equal(1) || !alpha.equal(1) ||
      bias.scalar_type() != at::kFloat ||
      !at::is_expandable_to(bias.sizes(), {a.size(0), b.size(1)})) {
    return at::cpu::addmm(bias, a, b, beta, alpha);
  }
  Tensor out = at::empty({a.size(0), b.size(1)}, a.options()).copy_(bias);
  TunedCpu().Multiply(AsMatrix(a), AsMatrix(b), out, /*accumulate=*/true);
  return out;
}

// The libraries are never destroyed, which would take their operators away.
bool DefineOperators() {
  auto* library = new torch::Library(torch::Library::DEF, "ablate_engine", {}, __FILE__, __LINE__);
  library->def("embeddings", OfferedEmbeddings);
  library->def("rotate", TunedRotate);
  library->def("attention", TunedAttention);
  library->def("recurrence", OfferedRecurrence);
  library->def("short_convolution", OfferedConvolution);
  return true;
}

// Below autograd, which so stays PyTorch's own: for nn.Linear, `@` and their gradients alike.
bool RouteProducts() {
  struct Silence : c10::WarningHandler {
    void process(const c10::Warning& /*that_a_kernel_is_replaced*/) override {}
  } silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
  auto* library =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__);
  library->impl("mm", RoutedMm);
  library->impl("addmm", RoutedAddmm);
  return true;
}

}  // namespace

void OfferOperators(bool tuned) {
  [[maybe_unused]] static const bool defined = DefineOperators();
  if (tuned) {
    [[maybe_unused]] static const bool routed = RouteProducts();
  }
}

OfferedInput::OfferedInput(const MixerInput& input) { offered_input = &input; }
OfferedInput::~OfferedInput() { offered_input = nullptr; }

}  // namespace ablate
