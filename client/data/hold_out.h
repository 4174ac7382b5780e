#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ablate {

inline constexpr int64_t kSmallestShard = 2;  // One token, and the next to predict.
inline constexpr int64_t kMostValidationByDefault = int64_t{1} << 22;

// A 64th of the corpus; at least 4,096 ids or a fifth of it, and at most 4,194,304.
int64_t DefaultValidationTokens(int64_t total);

// What the user asks for, or the default. Throws BadInput, which starts with `origin`, if that
// would leave a shard too small.
int64_t ValidationTokens(std::optional<int64_t> wanted, int64_t total, const std::string& origin);

// `wanted`, unless the validation files, of which `origin` is the first, cannot give so many.
int64_t TokensOfValidationFiles(int64_t wanted, int64_t total, const std::string& origin);

// Divides a stream of ids between training and validation. Validation takes evenly spaced spans, so
// that it samples every part of the corpus even when that is one document.
class HoldOut {
 public:
  struct Stretch {
    int64_t size;
    bool validation;
  };

  // 0 <= validation <= total.
  HoldOut(int64_t total, int64_t validation);

  // Who gets the next ids of the stream: from 1 to `limit` of them.
  Stretch Next(int64_t limit);

 private:
  int64_t train_;
  int64_t validation_;
  int64_t span_;
  int64_t spans_;
  int64_t train_given_ = 0;
  int64_t validation_given_ = 0;
};

}  // namespace ablate
