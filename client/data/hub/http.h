#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/data/hub/url.h"

namespace ablate::hub {

// GET requests to the Hub that HF_ENDPOINT names. HF_TOKEN goes to that scheme, host and port
// alone, and no message holds it or the query of a URL, which may be signed.
class Http {
 public:
  // Takes a piece of the body with its position in the whole.
  using Sink = std::function<void(int64_t position, std::string_view bytes)>;

  // Throws BadInput for a variable of the environment that is malformed.
  Http();

  // `path` is under the endpoint, and starts with no slash.
  Url UrlOf(std::string_view path) const;

  // Follows redirects, and asks for the body from `offset` on; a server may start earlier. Returns
  // the next page, if the answer links to one. Throws PassingError for a failure that is worth
  // another try, Error for others, and whatever `sink` throws.
  std::optional<Url> Get(Url url, int64_t offset, const Sink& sink);

 private:
  // One request and its answer. Returns the status; only a success has its body passed on.
  long Exchange(const Url& url, int64_t offset, const Sink& sink);
  std::optional<Url> NextPage(const Url& url) const;
  [[noreturn]] void FailStatus(const Url& url, long status) const;

  Url endpoint_;
  std::string token_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace ablate::hub
