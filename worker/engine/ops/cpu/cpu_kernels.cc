#include "worker/engine/ops/cpu/cpu_kernels.h"

#include <ATen/ops/empty.h>

#include "worker/engine/ops/cpu/loops.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/tuned/tuned_kernels.h"

namespace ablate {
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

  Tensor Linear(const Tensor& x, const Tensor& weight, const Tensor& bias) const override {
    const Tensor rows = RowsOf(x);
    const Tensor out = at::empty({rows.size(0), weight.size(0)}, at::kFloat);
    cpu::Product product = ProductOf(rows, weight.detach().t(), out);
    if (bias.defined()) product.bias = bias.const_data_ptr<float>();
    cpu::Multiply(product);

    const std::vector<int64_t> in_sizes = x.sizes().vec();
    std::vector<int64_t> out_sizes = in_sizes;
    out_sizes.back() = weight.size(0);
    const auto backward = [=, this, input = Keep(x)](const Tensors& d) {
      const Tensor d_rows = RowsOf(d[0]);
      const Tensor d_weight = Times(d_rows.t(), RowsOf(input()));
      return Tensors{Times(d_rows, weight).view(in_sizes), d_weight,
                     bias.defined() ? d_rows.sum(0) : Tensor()};
    };
    return WithGradient({x, weight, bias}, {out.view(out_sizes)}, backward)[0];
  }

  Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                   Weighting weighting) const override {
    return AttentionBy(cpu::Attention, cpu::AttentionGradient, q, k, v, weighting);
  }

  void Multiply(const Tensor& a, const Tensor& b, Tensor& out, bool accumulate) const override {
    cpu::Product product = ProductOf(a, b, out);
    product.accumulate = accumulate;
    cpu::Multiply(product);
  }
};

}  // namespace

std::unique_ptr<Kernels> MakeCpuKernels() { return std::make_unique<CpuKernels>(); }

}  // namespace ablate
