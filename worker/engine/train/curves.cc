#include "worker/engine/train/curves.h"

#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

namespace ablate {
namespace {

constexpr double kNoLoss = -1;

}  // namespace

Curves::Curves(int64_t steps)
    : points_(at::zeros({steps, sizeof(Point) / sizeof(double)}, at::kDouble)),
      validation_losses_(at::full({steps}, kNoLoss, at::kDouble)) {}

Curves::Point& Curves::PointAt(int64_t step) const {
  return static_cast<Point*>(points_.data_ptr())[step - 1];
}

void Curves::Set(int64_t step, const Point& point) { PointAt(step) = point; }

void Curves::SetValidationLoss(int64_t step, double loss) {
  validation_losses_.data_ptr<double>()[step - 1] = loss;
}

bool Curves::has_validation_loss() const {
  return validation_losses_.ne(kNoLoss).any().item<bool>();
}

Progress Curves::At(int64_t step) const {
  const Point& point = PointAt(step);
  Progress progress{step,
                    {{"train_loss", point.train_loss},
                     {"grad_norm", point.grad_norm},
                     {"lr", point.lr},
                     {"tokens_per_second", point.tokens_per_second}}};
  const double loss = validation_losses_.const_data_ptr<double>()[step - 1];
  if (loss != kNoLoss) progress.metrics["val_loss"] = loss;
  return progress;
}

Metrics Curves::Summary(int64_t step) const {
  double seconds_per_token = 0;
  for (int64_t i = 1; i <= step; ++i) seconds_per_token += 1 / PointAt(i).tokens_per_second;
  return {{"train_loss", PointAt(step).train_loss},
          {"tokens_per_second", static_cast<double>(step) / seconds_per_token}};
}

}  // namespace ablate
