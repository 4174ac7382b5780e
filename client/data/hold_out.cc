#include "client/data/hold_out.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/base/error.h"

namespace ablate {
namespace {

// Spans get both longer and more numerous with the size. A power of two, so that windows of the
// usual context lengths line up with them.
int64_t SpanLength(int64_t validation) {
  const auto length = static_cast<uint64_t>(4 * std::sqrt(static_cast<double>(validation)));
  return static_cast<int64_t>(std::bit_floor(std::max<uint64_t>(length, 1)));
}

}  // namespace

int64_t DefaultValidationTokens(int64_t total) {
  return std::clamp(total / 64, std::min<int64_t>(total / 5, 4096), kMostValidationByDefault);
}

int64_t ValidationTokens(std::optional<int64_t> wanted, int64_t total, const std::string& origin) {
  const int64_t by_default = DefaultValidationTokens(total);
  if (by_default < kSmallestShard) {
    throw BadInput(origin + ": only " + std::to_string(total) +
                   " tokens of text, too few to train on; add more text");
  }
  const int64_t validation = wanted.value_or(by_default);
  if (validation < kSmallestShard || total - validation < kSmallestShard) {
    throw BadInput(origin + ": validation_tokens is " + std::to_string(validation) +
                   ", but the text has " + std::to_string(total) +
                   " tokens and both validation and training need some; leave it out to get " +
                   std::to_string(by_default));
  }
  return validation;
}

int64_t TokensOfValidationFiles(int64_t wanted, int64_t total, const std::string& origin) {
  if (wanted < kSmallestShard || wanted > total) {
    throw BadInput(origin + ": the validation files have " + std::to_string(total) + " ids, but " +
                   std::to_string(std::max(wanted, kSmallestShard)) + " are needed");
  }
  return wanted;
}

HoldOut::HoldOut(int64_t total, int64_t validation)
    : train_(total - validation),
      validation_(validation),
      span_(SpanLength(validation)),
      spans_((validation + span_ - 1) / span_) {}

HoldOut::Stretch HoldOut::Next(int64_t limit) {
  // Each span lies in the middle of its share of the training ids.
  const int64_t span = validation_given_ / span_;
  const int64_t train_before =
      validation_given_ == validation_ ? train_ : train_ * (2 * span + 1) / (2 * spans_);
  if (train_given_ < train_before) {
    const int64_t size = std::min(limit, train_before - train_given_);
    train_given_ += size;
    return {size, false};
  }
  const int64_t span_end = std::min((span + 1) * span_, validation_);
  const int64_t size = std::min(limit, span_end - validation_given_);
  validation_given_ += size;
  return {size, true};
}

}  // namespace ablate
