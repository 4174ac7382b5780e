#pragma once

#include <vector>

#include "worker/engine/distributed/group.h"
#include "worker/engine/model/parameters.h"

namespace ablate {

// Sums the gradients over the ranks once a step, bucket by bucket while the step's last backward
// pass is still going on. The buckets never change, because with three ranks or more their borders
// decide the order of the additions, and a resumed run must repeat that.
class GradientReducer {
 public:
  GradientReducer(Parameters& parameters, Group& group);
  GradientReducer(const GradientReducer&) = delete;
  GradientReducer& operator=(const GradientReducer&) = delete;
  ~GradientReducer();

  // The next backward pass is the step's last.
  void Arm();
  // Sums whatever is left: all of it, on a rank that had no sequence. `also` is summed last, and
  // shares the wait.
  void Finish(const at::Tensor& also);

 private:
  struct Bucket {
    at::Tensor gradients;
    int64_t parameters = 0;
    int64_t ready = 0;
  };

  void OnReady(size_t bucket);

  Parameters& parameters_;
  Group& group_;
  std::vector<Bucket> buckets_;  // The last layer's first.
  size_t started_ = 0;
  bool armed_ = false;
};

}  // namespace ablate
