#include "client/data/shard_pair.h"

#include <format>
#include <utility>

#include "client/data/hold_out.h"
#include "common/base/error.h"

namespace ablate {

ShardPair::ShardPair(const std::filesystem::path& folder, int64_t vocabulary, HeldOutText held_out)
    : train_(folder / kTrainShard, vocabulary),
      validation_(folder / kValidationShard, vocabulary),
      held_out_(std::move(held_out)) {}

void ShardPair::AddValidation(Symbols ids) {
  validation_.Append(ids);
  held_out_.Add(ids);
}

LeakFilter& ShardPair::Filter() {
  if (!filter_) {
    held_out_.Finish();
    filter_.emplace(held_out_, [this](Symbols ids) { train_.Append(ids); });
  }
  return *filter_;
}

void ShardPair::AddTraining(Symbols ids) { Filter().Append(ids); }

int64_t ShardPair::Commit(const Reporter& reporter) {
  LeakFilter& filter = Filter();
  filter.Finish();
  if (train_.size() < kSmallestShard) {
    throw BadInput(
        "all of the training text repeats the validation text, so nothing is left to train on; add "
        "other text");
  }
  if (filter.removed_tokens() > 0) {
    reporter.note(std::format("Cut {} tokens that repeat validation text out of training; {} stay",
                              filter.removed_tokens(), train_.size()));
  }
  train_.Commit();
  validation_.Commit();
  return filter.removed_documents();
}

}  // namespace ablate
