#include "worker/engine/ops/choice/product_speed.h"
#include "worker/engine/ops/choice/make_kernels.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty_like.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace ablate {
namespace {

double ProductFlops(int64_t size) { return 2 * std::pow(static_cast<double>(size), 3); }

}  // namespace

double ProductSpeed(const Kernels& kernels, int64_t size, int repeats) {
  // Varied numbers, because a GPU multiplies equal ones with less power and so at a higher clock.
  const Tensor row = at::arange(size, at::device(kernels.device()).dtype(at::kFloat)).sin();
  const Tensor matrix = row.outer(row).to(kernels.dtype());
  Tensor out = at::empty_like(matrix);
  double best = 0;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    kernels.Multiply(matrix, matrix, out, /*accumulate=*/false);
    out[0][0].item();  // Waits for the device.
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, ProductFlops(size) / time.count());
  }
  return best;
}

double PeakProductSpeed(at::Device device, at::ScalarType dtype) {
  constexpr double kLongEnoughSeconds = 3e-3;
  constexpr int kRepeats = 3;
  const auto kernels = MakeKernels(KernelChoice::kBest, device, dtype);
  double best = 0;
  for (int64_t size = 96;; size *= 2) {
    best = std::max(best, ProductSpeed(*kernels, size, kRepeats));
    if (ProductFlops(size) / best >= kLongEnoughSeconds) return best;
  }
}

}  // namespace ablate
