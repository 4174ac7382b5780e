#include "client/data/hub/headers.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <ctime>

namespace ablate::hub {
namespace {

std::optional<int64_t> NumberAfter(std::string_view mark, std::string_view text) {
  const size_t at = text.find(mark);
  return at == text.npos ? std::nullopt : LeadingNumber(text.substr(at + mark.size()));
}

}  // namespace

std::optional<int64_t> LeadingNumber(std::string_view text) {
  int64_t number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number < 0 ? std::nullopt : std::optional(number);
}

std::optional<int64_t> RangeStart(std::string_view content_range) {
  return NumberAfter("bytes ", content_range);
}

std::optional<std::string> NextLink(std::string_view link) {
  for (size_t open = link.find('<'); open != link.npos;) {
    const size_t close = link.find('>', open);
    if (close == link.npos) break;
    const size_t next = link.find('<', close);
    const std::string_view parameters = link.substr(close, next - close);
    if (parameters.find("rel=\"next\"") != link.npos || parameters.find("rel=next") != link.npos) {
      return std::string(link.substr(open + 1, close - open - 1));
    }
    open = next;
  }
  return std::nullopt;
}

std::optional<std::chrono::seconds> AskedWait(const std::string& retry_after,
                                              std::string_view rate_limit) {
  std::optional<int64_t> seconds = LeadingNumber(retry_after);
  if (const time_t date = curl_getdate(retry_after.c_str(), nullptr); !seconds && date > 0) {
    seconds = std::max<int64_t>(date - std::time(nullptr), 0);
  }
  // Every answer has this header. It matters once no request remains.
  if (!seconds && NumberAfter("r=", rate_limit) == 0) seconds = NumberAfter("t=", rate_limit);
  return seconds ? std::optional(std::chrono::seconds(*seconds)) : std::nullopt;
}

}  // namespace ablate::hub
