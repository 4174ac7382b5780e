#include "client/data/hub/url.h"

#include <curl/curl.h>

#include <memory>

#include "common/base/strings.h"

namespace ablate::hub {

std::optional<Url> ParseUrl(const std::string& reference, const Url* base) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
  const auto set = [&](const std::string& text) {
    return curl_url_set(parts.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  };
  const auto get = [&](CURLUPart part, unsigned flags = 0) {
    char* text = nullptr;
    curl_url_get(parts.get(), part, &text, flags);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  if ((base != nullptr && !set(base->text)) || !set(reference)) return std::nullopt;
  const std::string scheme = get(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;

  std::string origin = scheme + "://" + LowerCase(get(CURLUPART_HOST));
  if (const std::string port = get(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT); !port.empty()) {
    origin += ":" + port;
  }
  return Url{get(CURLUPART_URL), origin, get(CURLUPART_QUERY), origin + get(CURLUPART_PATH)};
}

}  // namespace ablate::hub
