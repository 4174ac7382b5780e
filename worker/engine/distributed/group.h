#pragma once

#include <ATen/core/Tensor.h>

#include <chrono>
#include <exception>
#include <functional>
#include <memory>

#include "ablate/run_spec.h"

namespace ablate {

// The items from `begin` up to `end`.
struct Share {
  int64_t begin;
  int64_t end;
};

// The ranks of one attempt. Every rank must start the same sums in the same order. This class is a
// group of one that needs no network.
class Group {
 public:
  Group() = default;
  virtual ~Group() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  // This rank's part of `count` items. Parts differ by one item at most.
  Share ShareOf(int64_t count) const {
    return {count * rank_ / size_, count * (rank_ + 1) / size_};
  }

  // Starts to replace a dense tensor by its sum over the ranks.
  virtual void StartSum(const at::Tensor& /*tensor*/) {}
  // Waits for all the sums that were started.
  virtual void FinishSums() {}

  // Replaces a dense tensor by rank 0's.
  virtual void Broadcast(const at::Tensor& /*tensor*/) {}

  void Sum(const at::Tensor& tensor) {
    StartSum(tensor);
    FinishSums();
  }

 protected:
  Group(int rank, int size) : rank_(rank), size_(size) {}

 private:
  int rank_ = 0;
  int size_ = 1;
};

// Meets the attempt's other ranks through c10d: with NCCL on a GPU and Gloo on a CPU. Rank 0 tells
// `on_listening` the port that the others need. A call that waits for longer than `timeout`, or
// whose failure BlamesPeer, throws PeerLost.
std::unique_ptr<Group> JoinGroup(const AttemptSpec& spec, at::Device device,
                                 std::chrono::milliseconds timeout,
                                 const std::function<void(int port)>& on_listening);

// Whether the cause of this failure of c10d's lies with another rank or the network.
bool BlamesPeer(const std::exception& error);

}  // namespace ablate
