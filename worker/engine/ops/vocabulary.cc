#include "worker/engine/ops/vocabulary.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/embedding_dense_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>
#include <utility>

#include "worker/engine/ops/gradient.h"
#include "worker/engine/runtime/gpu.h"

namespace ablate {
namespace {

// Equal blocks of at most 64 MB of logits on a CPU, and 1 GB on a GPU.
int64_t BlockRows(const Tensor& hidden, int64_t columns) {
  const int64_t bytes = int64_t{1} << (hidden.is_cuda() ? 30 : 26);
  const int64_t most = std::max<int64_t>(bytes / (columns * hidden.element_size()), 1);
  const int64_t blocks = (hidden.size(0) + most - 1) / most;
  return (hidden.size(0) + blocks - 1) / blocks;
}

// The head in the kernels' precision, with rows of zeros up to their alignment.
Tensor WorkingCopy(const Kernels& kernels, const Tensor& head) {
  const int64_t padding = -head.size(0) & (kernels.alignment() - 1);
  if (padding == 0) return head.to(kernels.dtype());
  Tensor copy =
      at::empty({head.size(0) + padding, head.size(1)}, head.options().dtype(kernels.dtype()));
  copy.narrow(0, 0, head.size(0)).copy_(head);
  copy.narrow(0, head.size(0), padding).zero_();
  return copy;
}

// The few rows past the last aligned one get a product of their own, so that the large one is fast.
void AddHeadGradient(const Kernels& kernels, const Tensor& d_logits, const Tensor& hidden,
                     const Tensor& d_head) {
  const int64_t rest = d_head.size(0) % kernels.alignment();
  for (const auto& [first, count] :
       {std::pair(int64_t{0}, d_head.size(0) - rest), std::pair(d_head.size(0) - rest, rest)}) {
    if (count == 0) continue;
    Tensor rows = d_head.narrow(0, first, count);
    kernels.Multiply(d_logits.narrow(1, first, count).t(), hidden, rows, /*accumulate=*/true);
  }
}

}  // namespace

Tensor Embed(const Tensor& table, const Tensor& ids) {
  const auto backward = [=](const Tensors& d) {
    if (OpenedGpu()) {
      // There a deterministic index_add_ takes the many uses of a common token one by one.
      table.grad().add_(at::embedding_dense_backward(d[0], ids, table.size(0), /*padding_idx=*/-1,
                                                     /*scale_grad_by_freq=*/false));
    } else {
      table.grad().index_add_(0, ids.flatten(), d[0].reshape({-1, table.size(1)}));
    }
    return Tensors(1);
  };
  return WithGradient({table}, {at::embedding(table.detach(), ids)}, backward)[0];
}

Tensor ScoreTargets(const Kernels& kernels, const Tensor& hidden, const Tensor& head,
                    const Tensor& targets, std::optional<float> gradient_scale) {
  const Tensor x = hidden.detach();
  const Tensor d_x = at::empty_like(x);
  Tensor log_probabilities = at::empty({x.size(0)}, head.options());
  {
    const Tensor weight = WorkingCopy(kernels, head.detach());
    const int64_t block_rows = BlockRows(x, weight.size(0));
    const Tensor buffer = at::empty({block_rows, weight.size(0)}, x.options());
    for (int64_t begin = 0; begin < x.size(0); begin += block_rows) {
      const int64_t count = std::min(block_rows, x.size(0) - begin);
      const auto block = [&](const Tensor& all) { return all.narrow(0, begin, count); };
      Tensor padded = buffer.narrow(0, 0, count);
      kernels.Multiply(block(x), weight.t(), padded, /*accumulate=*/false);
      Tensor logits = padded.narrow(1, 0, head.size(0));
      block(log_probabilities).copy_(kernels.CrossEntropy(logits, block(targets), gradient_scale));
      if (!gradient_scale) continue;

      Tensor d_block = block(d_x);
      kernels.Multiply(padded, weight, d_block, /*accumulate=*/false);
      AddHeadGradient(kernels, logits, block(x), head.grad());
    }
  }
  if (gradient_scale) hidden.backward(d_x);
  return log_probabilities;
}

Tensor LikeliestIds(const Kernels& kernels, const Tensor& hidden, const Tensor& head) {
  Tensors ids;
  for (const Tensor& block : hidden.split(BlockRows(hidden, head.size(0)))) {
    ids.push_back(kernels.Linear(block, head, {}).argmax(1));
  }
  return at::cat(ids);
}

// A block of logits, the working copy, and x with its gradient. First values pass through the host.
[[maybe_unused]] constexpr const char* kHeadCosts = R"costs({
  "name": "head",
  "logits": "min(T*V, (64 + 960*gpu)*1024*1024/n)",
  "loss": "n*(logits + half*V*d + 2*T*d)",
  "start": "(1 - gpu)*4*V*d"
})costs";

}  // namespace ablate
