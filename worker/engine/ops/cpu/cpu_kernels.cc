#include "worker/engine/ops/cpu/cpu_kernels.h"

#include <ATen/ops/empty.h>

#include "worker/engine/ops/cpu/loops.h"
#include "worker/engine/ops/tuned/tuned_kernels.h"

namespace ablate::cpu {
namespace {

cpu::Product ProductOf(const Tensor& a, const Tensor& b, const Tensor& out) {
  const auto matrix = [](const Tensor& x) {
    TORCH_CHECK(x.stride(0) == 1 || x.stride(1) == 1, "a matrix needs adjacent rows or columns");
    return cpu::Matrix{x.const_data_ptr<float>(), x.stride(0), x.stride(1)};
  };
  return {a.size(0),    b.size(1), a.size(1), matrix(a), matrix(b), out.data_ptr<float>(),
          out.stride(0)};
}

class CpuKernels : public TunedKernels {
 public:
  CpuKernels() : TunedKernels(at::kCPU, at::kFloat, cpu::MakePrimitives()) {}

  Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                   Weighting weighting) const override {
    return AttentionBy(cpu::Attention, cpu::AttentionGradient, q, k, v, weighting);
  }

  void Multiply(const Tensor& a, const Tensor& b, Tensor& out, bool accumulate) const override {
    cpu::Product product = ProductOf(a, b, out);
    product.accumulate = accumulate;
    cpu::Multiply(product);
  }

 protected:
  Tensor Affine(const Tensor& rows, const Tensor& weight, const Tensor& bias) const override {
    Tensor out = at::empty({rows.size(0), weight.size(0)}, at::kFloat);
    cpu::Product product = ProductOf(rows, weight.t(), out);
    if (bias.defined()) product.bias = bias.const_data_ptr<float>();
    cpu::Multiply(product);
    return out;
  }
};

}  // namespace

std::unique_ptr<Kernels> MakeCpuKernels() { return std::make_unique<CpuKernels>(); }

}  // namespace ablate::cpu
