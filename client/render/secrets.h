#pragma once

#include <string>
#include <string_view>

#include "common/base/json.h"

namespace ablate {

inline constexpr std::string_view kHiddenSecret = "[hidden]";

// Code or settings with kHiddenSecret in place of what looks like a credential: a private key, the
// user and password of a URL, a token with a well-known prefix, a random word on a line that speaks
// of a token or a key, and the text that is assigned to a password, a secret or an API key.
std::string WithoutSecrets(std::string_view text);

// The value of a variant's option, or kHiddenSecret if it looks like a credential under that name.
Json OptionWithoutSecret(std::string_view name, const Json& value);

}  // namespace ablate
