#include "worker/engine/model/parameters.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <format>
#include <numbers>

#include "worker/engine/ops/rounding.h"
#include "worker/engine/runtime/random.h"

namespace ablate {
namespace {

constexpr double kInitialDeviation = 0.02;
constexpr int64_t kAlignment = 64;

}  // namespace

at::Tensor InitialMatrix(uint64_t seed, const std::string& name, int64_t rows, int64_t columns) {
  const uint64_t key = RandomKey(seed, std::format("{} {} {}", name, rows, columns));
  const int64_t count = rows * columns;
  at::Tensor matrix = at::empty({rows, columns}, at::kFloat);
  float* values = matrix.data_ptr<float>();
  // The Box-Muller transform gives two values for each draw.
  at::parallel_for(0, (count + 1) / 2, 1 << 12, [&](int64_t begin, int64_t end) {
    for (int64_t pair = begin; pair < end; ++pair) {
      const uint64_t bits = RandomBits(key, pair);
      const double uniform = (static_cast<double>(bits >> 32) + 0.5) * 0x1p-32;
      const double angle = static_cast<double>(bits & 0xffffffff) * 0x1p-31 * std::numbers::pi;
      const double radius = kInitialDeviation * std::sqrt(-2 * std::log(uniform));
      values[2 * pair] = static_cast<float>(radius * std::cos(angle));
      if (2 * pair + 1 < count) values[2 * pair + 1] = static_cast<float>(radius * std::sin(angle));
    }
  });
  return matrix;
}

at::Tensor Parameters::AddMatrix(std::vector<Part> parts, int64_t columns) {
  return Add(std::move(parts), Role::kMatrix, columns);
}

at::Tensor Parameters::AddVector(std::vector<Part> parts, Role role) {
  return Add(std::move(parts), role, 1);
}

at::Tensor Parameters::Add(std::vector<Part> parts, Role role, int64_t columns) {
  std::vector<int64_t> sizes = {0};
  for (const Part& part : parts) sizes[0] += part.rows;
  if (role == Role::kMatrix) sizes.push_back(columns);
  at::Tensor leaf =
      at::empty({}, at::device(device_).dtype(at::kFloat)).expand(sizes).tensor_data();
  leaf.set_requires_grad(true);
  Append(leaf, role, /*decays=*/role == Role::kMatrix, std::move(parts));
  return leaf;
}

void Parameters::Adopt(const std::string& name, const at::Tensor& leaf, Role role, bool decays) {
  Append(leaf, role, decays, {{name, leaf.dim() > 0 ? leaf.size(0) : 1}});
}

void Parameters::Append(const at::Tensor& leaf, Role role, bool decays, std::vector<Part> parts) {
  all_.push_back({leaf, role, decays, std::move(parts), size_});
  size_ = RoundUp(size_ + leaf.numel(), kAlignment);
}

void Parameters::Allocate() {
  values_ = at::zeros({RoundUp(size_, kFlatRow)}, at::device(device_).dtype(at::kFloat));
  for (const Parameter& parameter : all_) parameter.tensor.set_data(ViewOf(parameter, values_));
}

const at::Tensor& Parameters::Gradients() {
  if (!gradients_.defined()) {
    gradients_ = at::zeros_like(values_);
    for (const Parameter& parameter : all_) {
      parameter.tensor.mutable_grad() = ViewOf(parameter, gradients_).tensor_data();
    }
  }
  return gradients_;
}

void Parameters::Initialize(uint64_t seed) const {
  const NamedTensors named = Named(values_);
  for (const Parameter& parameter : all_) {
    for (const Part& part : parameter.parts) {
      const at::Tensor& view = named.at(part.name);
      if (parameter.role == Role::kMatrix && view.numel() > 0) {
        view.copy_(
            InitialMatrix(seed, part.name, part.rows, view.numel() / part.rows).view_as(view));
      } else {
        view.fill_(parameter.role == Role::kGain ? 1 : 0);
      }
    }
  }
  for (const Initializer& initialize : initializers_) initialize(seed);
}

int64_t Parameters::count() const {
  int64_t count = 0;
  for (const Parameter& parameter : all_) count += parameter.tensor.numel();
  return count;
}

at::Tensor Parameters::ViewOf(const Parameter& parameter, const at::Tensor& flat) {
  return flat.narrow(0, parameter.offset, parameter.tensor.numel()).view(parameter.tensor.sizes());
}

NamedTensors Parameters::Named(const at::Tensor& flat) const {
  NamedTensors named;
  for (const Parameter& parameter : all_) named.merge(PartsOf(parameter, ViewOf(parameter, flat)));
  return named;
}

NamedTensors Parameters::PartsOf(const Parameter& parameter, const at::Tensor& whole,
                                 const std::string& prefix) {
  NamedTensors parts;
  int64_t row = 0;
  for (const Part& part : parameter.parts) {
    parts[prefix + part.name] = whole.dim() == 0 ? whole : whole.narrow(0, row, part.rows);
    row += part.rows;
  }
  return parts;
}

}  // namespace ablate
