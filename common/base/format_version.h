#pragma once

#include <format>
#include <string_view>

#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {

// Throws BadInput if `stored` has a version beyond `newest` under `key`. Call it before any other
// check, since a newer file is not a damaged one, to be removed or written over.
inline void RefuseNewerFormat(const Json& stored, std::string_view key, int newest,
                              std::string_view origin) {
  const auto version = stored.find(key);
  if (version != stored.end() && version->is_number_integer() && *version > newest) {
    throw BadInput(std::format("{}: it is from a newer ablate; upgrade this one", origin));
  }
}

}  // namespace ablate
