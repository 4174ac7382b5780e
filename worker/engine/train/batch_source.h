#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ablate/run_spec.h"
#include "worker/engine/model/batch.h"

namespace ablate {

// What a run trains and is validated on. A sequence depends on the run and on its own number alone,
// so any rank can start at any step, with any micro-batch.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // From the run's sequence number `first` on, counted from 0 over all steps.
  virtual Batch Training(int64_t first, int64_t count) const = 0;

  // These are the same for every seed: sequences of the full context, and perhaps one shorter.
  virtual int64_t held_out_sequences() const = 0;
  virtual Batch HeldOut(int64_t first, int64_t count) const = 0;
  virtual std::optional<Batch> HeldOutRest() const { return std::nullopt; }

  // The context's worth of ids that a fixed stream starts from, unless the run names others.
  virtual std::vector<int64_t> FixedTokens() const = 0;
};

// The run's probe, or else its shards. Throws BadInput if those do not fit the run.
std::unique_ptr<BatchSource> OpenBatches(const AttemptSpec& spec, at::Device device);

}  // namespace ablate
