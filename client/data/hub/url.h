#pragma once

#include <optional>
#include <string>

namespace ablate::hub {

// An absolute http or https URL.
struct Url {
  std::string text;
  std::string origin;  // Scheme, host and port, in one spelling.
  std::string query;
  std::string shown;  // For messages: without a password or a query.

  bool is_secure() const { return origin.starts_with("https:"); }
};

// `reference` may be relative to `base`, where that is given. Nothing if it is no such URL.
std::optional<Url> ParseUrl(const std::string& reference, const Url* base = nullptr);

}  // namespace ablate::hub
