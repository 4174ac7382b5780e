// The portable form of the short convolution.

#include <ATen/ops/conv1d.h>
#include <ATen/ops/silu.h>

#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// In float32, which a CPU without bf16 would otherwise do a channel at a time. Those copies of the
// input and of the sums are not kept.
Tensor Kernels::ShortConvolution(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  const auto convolve = [dtype = dtype_](const Tensors& in) {
    const int64_t padding = in[1].size(2) - 1;
    const Tensor sums = at::conv1d(in[0].mT().to(at::kFloat), in[1], in[2], /*stride=*/1, padding,
                                   /*dilation=*/1, /*groups=*/in[0].size(2));
    return Tensors{at::silu(sums.narrow(2, 0, in[0].size(1))).to(dtype).mT().contiguous()};
  };
  return Recomputed(convolve, {x, weight, bias})[0];
}

}  // namespace ablate
