#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "ablate/token_shard.h"
#include "client/data/overlap/held_out_text.h"
#include "client/data/overlap/leak_filter.h"
#include "common/base/progress.h"

namespace ablate {

// A dataset's shards, as they are written: first all of validation, and then training, out of which
// whatever repeats validation is cut. Every dataset is made through one.
class ShardPair {
 public:
  // `held_out` is empty, and has room for the validation shard.
  ShardPair(const std::filesystem::path& folder, int64_t vocabulary, HeldOutText held_out);
  ShardPair(const ShardPair&) = delete;
  ShardPair& operator=(const ShardPair&) = delete;

  void AddValidation(Symbols ids);
  void AddTraining(Symbols ids);

  // Returns the number of documents that were cut out. Throws BadInput if nothing is left to train
  // on.
  int64_t Commit(const Reporter& reporter);

 private:
  LeakFilter& Filter();

  TokenShardWriter train_;
  TokenShardWriter validation_;
  HeldOutText held_out_;
  std::optional<LeakFilter> filter_;  // Once training has begun.
};

}  // namespace ablate
