#pragma once

#include <cstdint>
#include <optional>

namespace ablate {

// While this lives, mixers are in training mode, and draw any random numbers from `key`. It holds
// for all threads, because a backward pass may run a layer again on another.
class TrainingPass {
 public:
  explicit TrainingPass(uint64_t key) { key_ = key; }
  TrainingPass(const TrainingPass&) = delete;
  TrainingPass& operator=(const TrainingPass&) = delete;
  ~TrainingPass() { key_.reset(); }

  // Nothing in evaluation mode.
  static std::optional<uint64_t> Key() { return key_; }

 private:
  static inline std::optional<uint64_t> key_;
};

}  // namespace ablate
