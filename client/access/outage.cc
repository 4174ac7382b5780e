#include "client/access/outage.h"

#include <string>
#include <string_view>
#include <utility>

#include "client/render/note.h"
#include "common/rpc/channel.h"

namespace ablate {

bool Outage::Try(const std::function<void()>& calls, const std::function<bool()>& expected) {
  try {
    calls();
  } catch (const Unreachable& error) {
    if (expected && expected()) return false;
    const std::string_view cause = error.what();
    if (!std::exchange(announced_, true)) {
      Note(std::string("Still waiting, but ").append(cause.substr(0, cause.find('\n'))));
    }
    return false;
  }
  if (std::exchange(announced_, false)) Note("The coordinator is back.");
  return true;
}

}  // namespace ablate
