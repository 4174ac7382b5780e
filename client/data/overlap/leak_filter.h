#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "client/data/overlap/held_out_text.h"

namespace ablate {

using IdsSink = std::function<void(Symbols)>;

// Cuts held-out text out of a stream of training ids, and passes on the rest. Documents stay apart
// where a cut took the end of one. The result does not depend on how the stream comes in pieces.
class LeakFilter {
 public:
  // `held_out` is finished, and must outlive the filter.
  LeakFilter(const HeldOutText& held_out, IdsSink sink)
      : held_out_(held_out), sink_(std::move(sink)) {}

  void Append(Symbols ids);
  void Finish();

  // These come after Finish.
  int64_t removed_tokens() const { return taken_ - written_; }
  int64_t removed_documents() const { return removed_documents_; }

 private:
  // Decides on the first `count` waiting ids.
  void Settle(size_t count);
  void Cut(Symbols ids);
  void Keep(Symbols ids);
  // Passes ids on, but for any that would make a new leak of the two sides of a cut.
  void Join(Symbols ids);
  void Write(Symbols ids);
  bool between_documents() const;

  const HeldOutText& held_out_;
  IdsSink sink_;

  std::vector<int32_t> waiting_;
  bool waiting_starts_document_ = true;
  size_t leaking_ = 0;  // So many of the first waiting ids belong to a leak that began earlier.

  std::vector<int32_t> last_written_;  // Up to kLeakWidth ids.
  bool after_cut_ = false;
  size_t near_cut_ = 0;  // So many more ids could end a leak that spans a cut.

  int64_t taken_ = 0;
  int64_t written_ = 0;
  int64_t removed_documents_ = 0;
};

}  // namespace ablate
