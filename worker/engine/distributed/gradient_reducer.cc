#include "worker/engine/distributed/gradient_reducer.h"

#include <ranges>

#include "worker/engine/ops/gradient.h"

namespace ablate {

GradientReducer::GradientReducer(Parameters& parameters, Group& group)
    : parameters_(parameters), group_(group) {
  const at::Tensor& gradients = parameters.Gradients();
  // Up to 25 MB, where a link reaches its speed; a small model still gets several.
  const int64_t bucket_size = std::min<int64_t>(25'000'000 / sizeof(float), gradients.numel() / 4);
  int64_t end = gradients.numel();
  int64_t count = 0;
  for (const Parameter& parameter : std::views::reverse(parameters.all())) {
    OnGradientReady(parameter.tensor, [this, bucket = buckets_.size()] { OnReady(bucket); });
    ++count;
    if (end - parameter.offset >= bucket_size || parameter.offset == 0) {
      buckets_.push_back({gradients.slice(0, parameter.offset, end), std::exchange(count, 0)});
      end = parameter.offset;
    }
  }
}

GradientReducer::~GradientReducer() {
  for (const Parameter& parameter : parameters_.all()) OnGradientReady(parameter.tensor, nullptr);
}

void GradientReducer::Arm() { armed_ = true; }

void GradientReducer::OnReady(size_t bucket) {
  if (!armed_) return;
  ++buckets_[bucket].ready;
  while (started_ < buckets_.size() && buckets_[started_].ready == buckets_[started_].parameters) {
    group_.StartSum(buckets_[started_++].gradients);
  }
}

void GradientReducer::Finish(const at::Tensor& also) {
  while (started_ < buckets_.size()) group_.StartSum(buckets_[started_++].gradients);
  group_.Sum(also);
  for (Bucket& bucket : buckets_) bucket.ready = 0;
  started_ = 0;
  armed_ = false;
}

}  // namespace ablate
