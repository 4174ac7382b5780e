#pragma once

#include <exception>
#include <optional>
#include <string>
#include <thread>

#include "client/access/source.h"
#include "client/watch/picture.h"
#include "common/base/threads.h"
#include "common/rpc/link.h"

namespace ablate::watch {

// Receives pictures on a thread of its own, and reconnects for as long as it lives. While no
// coordinator answers, it gives what a folder has stored, or else the last picture, with `trouble`.
class Feed {
 public:
  // `source` has been resolved. `sweep` may be empty.
  Feed(Source source, std::string sweep);

  // The newest picture, if there is one that has not been taken. Throws what reconnecting cannot
  // mend, such as BadInput for an unknown sweep or a refused token.
  std::optional<Picture> Take();

 private:
  void Follow(const std::stop_token& stop);
  // Ends by throwing, unless it is stopped.
  void Stream(const std::stop_token& stop);
  void Publish(const Picture& picture);

  const Source source_;
  const std::string sweep_;
  // These two are the thread's own.
  std::optional<Link> link_;  // Empty until there has been a connect file.
  std::optional<Picture> last_live_;

  Mutex mutex_;
  std::optional<Picture> newest_ ABLATE_GUARDED_BY(mutex_);
  std::exception_ptr failure_ ABLATE_GUARDED_BY(mutex_);

  std::jthread thread_;  // Last, so that it starts last and ends first.
};

}  // namespace ablate::watch
