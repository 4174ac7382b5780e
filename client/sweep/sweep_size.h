#pragma once

#include <cstdint>

#include "ablate/run_spec.h"
#include "client/sweep/cells.h"

namespace ablate::sweep {

// Sums over a sweep's runs. Their limits bound a plan's memory.
class SweepSize {
 public:
  explicit SweepSize(const SweepFile& sweep) : sweep_(sweep) {}

  // Both count it for every seed.
  void Add(const Draft& draft, bool is_tuned);
  void AddModules(const ModelConfig& model, bool is_tuned);

  // Throws BadInput if a sum is past its limit, or the runs would be with so many more a seed.
  void RequireRoomFor(int64_t cells) const;

 private:
  int64_t Seeds(bool is_tuned) const;

  const SweepFile& sweep_;
  int64_t runs_ = 0;
  int64_t layers_and_tokens_ = 0;
  int64_t code_and_option_bytes_ = 0;
};

}  // namespace ablate::sweep
