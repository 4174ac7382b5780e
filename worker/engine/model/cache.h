#pragma once

#include <map>
#include <string>
#include <vector>

#include "worker/engine/ops/kernels.h"

namespace ablate {

enum class Sharing {
  kNone,        // The first dimension counts the sequences.
  kWholeBatch,  // The first dimension is 1, whatever the batch.
};

// What one mixer keeps between the steps of decoding a batch, under names of its choice.
class MixerCache {
 public:
  MixerCache(int64_t capacity, at::Device device) : capacity_(capacity), device_(device) {}

  // The positions before this step.
  int64_t length() const { return length_; }

  // Adds the step's positions x [B, L, ..., d], and returns all length() + L so far.
  Tensor Append(const std::string& name, const Tensor& x, Sharing sharing = Sharing::kNone);

  // The same, but it keeps only the last `window` positions, and returns at least those that the
  // step's positions see. For a step of one position, they come in any order.
  Tensor AppendWithin(int64_t window, const std::string& name, const Tensor& x,
                      Sharing sharing = Sharing::kNone);

  // Float32 numbers [B, ...] that start as zeros, to be changed in place.
  Tensor State(const std::string& name, at::IntArrayRef sizes);

  // For a mixer that makes its own tensors [B, ...], and may replace them at each step.
  std::map<std::string, Tensor> TakeAll();
  void Put(const std::string& name, const Tensor& tensor) { entries_[name] = {tensor}; }

  // Says that the mixer has no Step of its own, and keeps its inputs here.
  void MarkAsStandIn() { is_stand_in_ = true; }

 private:
  friend class Cache;

  struct Entry {
    Tensor tensor;
    Sharing sharing = Sharing::kNone;
  };

  int64_t capacity_;
  at::Device device_;
  int64_t length_ = 0;
  bool is_stand_in_ = false;
  std::map<std::string, Entry> entries_;
};

// The caches of all layers, for a batch of sequences of one length that grow to at most `capacity`.
class Cache {
 public:
  Cache(int64_t layers, int64_t capacity, at::Device device)
      : layers_(layers, MixerCache(capacity, device)) {}

  MixerCache& layer(size_t index) { return layers_[index]; }
  int64_t length() const { return layers_.front().length(); }
  int64_t bytes() const;
  // Known after the first step.
  bool HasStandIn() const;

  // Ends a step.
  void Advance(int64_t positions);

  // A copy for another batch, whose sequence i continues this one's `sequences[i]`.
  Cache Select(const Tensor& sequences) const;

 private:
  std::vector<MixerCache> layers_;
};

}  // namespace ablate
