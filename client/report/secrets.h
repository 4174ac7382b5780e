#pragma once

#include <string>
#include <string_view>

namespace ablate {

inline constexpr std::string_view kHiddenSecret = "[hidden]";

// Code or settings with kHiddenSecret in place of what looks like a credential: a private key, the
// user and password of a URL, a token with a well-known prefix, a random word on a line that speaks
// of a token or a key, and the text that is assigned to a password, a secret or an API key.
std::string WithoutSecrets(std::string_view text);

}  // namespace ablate
