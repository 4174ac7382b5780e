#include "worker/engine/ops/cuda/cuda_kernels.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "worker/engine/ops/cuda/launches.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/tuned/arrays.h"
#include "worker/engine/ops/tuned/tuned_kernels.h"

namespace ablate::cuda {
namespace {

float ScoreScale(const Tensor& q) { return static_cast<float>(1 / std::sqrt(q.size(3))); }

// With zeros up to `channels`, which change no score, in rows that are aligned to 16 bytes.
Tensor TaylorHeads(const Tensor& x, int64_t channels) {
  if (x.size(3) < channels) return at::constant_pad_nd(x, {0, channels - x.size(3)}).contiguous();
  const int64_t offsets = (x.stride(0) | x.stride(1) | x.stride(2)) * x.element_size();
  const bool aligned = (reinterpret_cast<intptr_t>(x.data_ptr()) | offsets) % 16 == 0;
  return aligned && x.stride(3) == 1 ? x : x.clone(at::MemoryFormat::Contiguous);
}

class CudaKernels : public TunedKernels {
 public:
  CudaKernels(at::Device device, at::ScalarType dtype, bool bf16_cores)
      : TunedKernels(device, dtype, cuda::MakePrimitives(dtype == at::kBFloat16)),
        bf16_(dtype == at::kBFloat16),
        uses_bf16_cores_(bf16_ && bf16_cores) {}

  int64_t alignment() const override { return kGpuAlignment; }

  // Q and K turn where they are, and their gradients turn back into the projection's.
  Tensors SplitAndRotate(const Tensor& projection, at::IntArrayRef heads,
                         const RotaryTable& table) const override {
    const Tensor whole = projection.detach().contiguous();
    const Tensor q_and_k = whole.narrow(2, 0, heads[0] + heads[1]);
    Turn(q_and_k, table, 1, q_and_k);
    const auto backward = [this, table, heads = heads.vec(),
                           sizes = whole.sizes().vec()](const Tensors& d) {
      const Tensor d_whole = Empty(sizes);
      const Tensors parts = d_whole.split_with_sizes(heads, 2);
      for (size_t part = 0; part < parts.size(); ++part) {
        if (!d[part].defined()) {
          parts[part].zero_();
        } else if (part < 2) {
          Turn(d[part], table, -1, parts[part]);
        } else {
          parts[part].copy_(d[part]);
        }
      }
      return Tensors{d_whole};
    };
    return WithGradient({projection}, whole.split_with_sizes(heads, 2), backward);
  }

  Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                   Weighting weighting) const override {
    const int64_t widest = std::max({q.size(3), v.size(3), cuda::kLeastTaylorChannels});
    if (weighting != Weighting::kTaylor || widest > cuda::kMostTaylorChannels) {
      return Kernels::Attention(q, k, v, weighting);
    }
    const auto channels = static_cast<int64_t>(std::bit_ceil<uint64_t>(widest));
    const auto prepare = [&](const Tensor& x) {
      return TaylorHeads(x.to(uses_bf16_cores_ ? at::kBFloat16 : at::kFloat), channels);
    };
    const auto primitive = [&](auto* launch) {
      return [launch, scale = ScoreScale(q), bf16 = uses_bf16_cores_](const AttentionPass& pass) {
        launch({pass, scale}, bf16);
      };
    };
    const Tensor out =
        AttentionBy(primitive(cuda::TaylorAttention), primitive(cuda::TaylorAttentionGradient),
                    prepare(q), prepare(k), prepare(v), weighting);
    return (channels > v.size(3) ? out.narrow(3, 0, v.size(3)) : out).to(dtype());
  }

  Tensor TokenScores(const Tensor& q, const Tensor& k) const override {
    const auto pass = [queries = WithAdjacentChannels(q.detach()),
                       keys = WithAdjacentChannels(k.detach())](const Tensor& scores) {
      return cuda::TokenScorePass{ShapeOf(queries),    queries.size(2) / keys.size(2),
                                  ScoreScale(queries), HeadsOf(queries),
                                  HeadsOf(keys),       FloatsOf(scores)};
    };
    const Tensor scores = EmptyFloats(q.sizes().slice(0, 3));
    cuda::TokenScores(pass(scores), bf16_);
    const auto backward = [this, pass, q_sizes = q.sizes().vec(),
                           k_sizes = k.sizes().vec()](const Tensors& d) {
      const Tensor d_scores = Dense(d[0]);
      Tensors d_in = {Empty(q_sizes), Empty(k_sizes)};
      cuda::TokenScorePass gradients = pass(d_scores);
      gradients.d_q = DataOf(d_in[0]);
      gradients.d_k = DataOf(d_in[1]);
      cuda::TokenScoresGradient(gradients, bf16_);
      return d_in;
    };
    return WithGradient({q, k}, {scores}, backward)[0];
  }

  // cuBLAS sums bf16 products in float32, and can hand those sums over unrounded.
  void Multiply(const Tensor& a, const Tensor& b, Tensor& out, bool accumulate) const override {
    if (uses_bf16_cores_ && out.scalar_type() == at::kFloat) {
      const at::AutoDispatchBelowADInplaceOrView outside_autograd;
      at::addmm_out(out, out, a, b, at::kFloat, /*beta=*/accumulate ? 1 : 0);
    } else {
      Kernels::Multiply(a, b, out, accumulate);
    }
  }

 private:
  bool bf16_;
  bool uses_bf16_cores_;
};

}  // namespace

std::unique_ptr<Kernels> MakeCudaKernels(at::Device device, at::ScalarType dtype, bool bf16_cores) {
  return std::make_unique<CudaKernels>(device, dtype, bf16_cores);
}

}  // namespace ablate::cuda
