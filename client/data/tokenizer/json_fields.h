#pragma once

#include <format>
#include <string>
#include <string_view>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/text/unicode.h"

// For reading a tokenizer's files, in which null stands for a member that is not set.
namespace ablate {

// Short enough for a message.
inline std::string QuoteJson(const Json& value) {
  const std::string text = DumpJson(value).substr(0, 80);
  return text.substr(0, ValidUtf8Prefix(text));
}

[[noreturn]] inline void RefuseFeature(std::string_view feature, std::string_view remedy) {
  throw BadInput(std::format("{} is not supported; {}", feature, remedy));
}

// Null if the member is absent.
inline const Json& MemberOf(const Json& object, const char* key) {
  static const Json null;
  const auto member = object.find(key);
  return member == object.end() ? null : *member;
}

inline bool FlagOf(const Json& object, const char* key, bool fallback = false) {
  const Json& flag = MemberOf(object, key);
  if (flag.is_null()) return fallback;
  if (!flag.is_boolean()) throw BadInput(std::format("\"{}\" must be true or false", key));
  return flag.get<bool>();
}

// Empty if the member is absent.
inline const Json& ListOf(const Json& object, const char* key) {
  const Json& list = MemberOf(object, key);
  if (!list.is_null() && !list.is_array())
    throw BadInput(std::format("\"{}\" must be a list", key));
  return list;
}

// Returns read(), and makes any fault that it finds a BadInput that starts with `origin`.
template <typename Read>
auto ReadingJson(const std::string& origin, std::string_view kind, const Read& read) {
  try {
    return read();
  } catch (const BadInput& error) {
    throw BadInput(std::format("{}: {}", origin, error.what()));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw BadInput(
        std::format("{}: not a valid {}: {}", origin, kind, message.substr(message.find(' ') + 1)));
  }
}

}  // namespace ablate
