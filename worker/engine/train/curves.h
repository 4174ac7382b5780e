#pragma once

#include <ATen/core/Tensor.h>

#include "ablate/events.h"

namespace ablate {

// Each step's points. They are part of a checkpoint, so that a resumed run can report them again.
class Curves {
 public:
  struct Point {
    double train_loss;
    double grad_norm;
    double lr;
    double tokens_per_second;
  };

  explicit Curves(int64_t steps);

  void Set(int64_t step, const Point& point);
  void SetValidationLoss(int64_t step, double loss);
  Progress At(int64_t step) const;

  // The last loss and the overall speed of the steps up to `step`.
  Metrics Summary(int64_t step) const;

  // Float64 [steps, 4].
  const at::Tensor& tensor() const { return points_; }
  // Float64 [steps], with -1 for a step that has no validation loss.
  const at::Tensor& validation_losses() const { return validation_losses_; }
  bool has_validation_loss() const;

 private:
  Point& PointAt(int64_t step) const;

  at::Tensor points_;
  at::Tensor validation_losses_;
};

}  // namespace ablate
