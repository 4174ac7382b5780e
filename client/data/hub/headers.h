#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The values of an answer's headers. Each function gives nothing for one that is malformed.
namespace ablate::hub {

// A number at the start of the text, and not below zero.
std::optional<int64_t> LeadingNumber(std::string_view text);

// Of Content-Range: "bytes 100-199/200".
std::optional<int64_t> RangeStart(std::string_view content_range);

// Of Link: `<URL>; rel="next"`, among others.
std::optional<std::string> NextLink(std::string_view link);

// Of Retry-After, in seconds or as a date, or else of the Hub's RateLimit: `"api";r=0;t=55`.
std::optional<std::chrono::seconds> AskedWait(const std::string& retry_after,
                                              std::string_view rate_limit);

}  // namespace ablate::hub
