#include "client/data/hub/http.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <format>

#include "client/data/hub/headers.h"
#include "client/data/hub/retry.h"
#include "common/base/strings.h"

namespace ablate::hub {
namespace {

constexpr int kMostRedirects = 10;
constexpr long kDefaultTimeoutSeconds = 60;
constexpr long kLongestTimeoutSeconds = 86'400;
constexpr long kBufferBytes = 1 << 19;
constexpr size_t kLongestReason = 300;

// Without the white space that pasting leaves at its ends. Empty if it is not set.
std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(Trim(value == nullptr ? "" : value));
}

Url Endpoint() {
  const std::string text = Variable("HF_ENDPOINT");
  const std::optional<Url> url = ParseUrl(text.empty() ? "https://huggingface.co" : text);
  if (!url || url->text.find_first_of("?#") != std::string::npos) {
    throw BadInput("HF_ENDPOINT must be an http or https URL, such as https://huggingface.co");
  }
  return *url;
}

std::string Token() {
  std::string token = Variable("HF_TOKEN");
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    throw BadInput("HF_TOKEN holds a space or a character that no token has; set it again");
  }
  return token;
}

// The library's own bundle comes with its package, and lacks what an organisation has added.
std::string CertificateBundle() {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}) {
    if (std::string path = Variable(name); !path.empty()) return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

// Of the last answer. Several of one name are joined, as HTTP allows.
std::string Header(CURL* curl, const char* name) {
  std::string values;
  curl_header* header = nullptr;
  for (size_t i = 0; curl_easy_header(curl, name, i, CURLH_HEADER, -1, &header) == CURLHE_OK; ++i) {
    values.append(i == 0 ? "" : ", ").append(header->value);
  }
  return values;
}

long Status(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

bool IsSuccess(long status) { return status == 200 || status == 206; }

// Hands a body to a sink, and carries the sink's exception past the C library.
struct Receiver {
  CURL* curl;
  const Http::Sink& sink;
  std::optional<int64_t> position;
  std::exception_ptr failure;

  static size_t Write(char* bytes, size_t /*one*/, size_t count, void* receiver) {
    auto& self = *static_cast<Receiver*>(receiver);
    try {
      self.Take({bytes, count});
      return count;
    } catch (...) {
      self.failure = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  void Take(std::string_view bytes) {
    if (!position) {
      const long status = Status(curl);
      if (!IsSuccess(status)) return;
      position = status == 200 ? 0 : RangeStart(Header(curl, "Content-Range"));
      if (!position) throw PassingError("the server sent a part of a file without saying which");
    }
    sink(*position, bytes);
    *position += std::ssize(bytes);
  }
};

}  // namespace

Http::Http() : endpoint_(Endpoint()), token_(Token()), curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  if (curl == nullptr) throw Error("libcurl failed to start");
  const long timeout = std::clamp(
      LeadingNumber(Variable("HF_HUB_DOWNLOAD_TIMEOUT")).value_or(kDefaultTimeoutSeconds), 1L,
      kLongestTimeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, timeout);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "ablate");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receiver::Write);
  if (const std::string bundle = CertificateBundle(); !bundle.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundle.c_str());
  }
  if (const std::string folder = Variable("SSL_CERT_DIR"); !folder.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder.c_str());
    curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, folder.c_str());
  }
}

Url Http::UrlOf(std::string_view path) const {
  const std::string& base = endpoint_.text;
  return ParseUrl(std::format("{}/{}", base.substr(0, base.find_last_not_of('/') + 1), path))
      .value();
}

std::optional<Url> Http::Get(Url url, int64_t offset, const Sink& sink) {
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    const long status = Exchange(url, offset, sink);
    if (IsSuccess(status)) return NextPage(url);
    const std::string location = Header(curl_.get(), "Location");
    if (status / 100 != 3 || location.empty()) FailStatus(url, status);
    const std::optional<Url> target = ParseUrl(location, &url);
    if (!target || (url.is_secure() && !target->is_secure())) {
      throw Error(std::format("{} redirects to an address that is not {}; check HF_ENDPOINT",
                              url.shown, url.is_secure() ? "https" : "http or https"));
    }
    url = *target;
  }
  throw Error(std::format("{} redirects without end; check HF_ENDPOINT", url.shown));
}

long Http::Exchange(const Url& url, int64_t offset, const Sink& sink) {
  CURL* curl = curl_.get();
  const bool with_token = !token_.empty() && url.origin == endpoint_.origin;
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      with_token ? curl_slist_append(nullptr, ("Authorization: Bearer " + token_).c_str())
                 : nullptr,
      curl_slist_free_all);
  const std::string range = std::format("{}-", offset);
  Receiver receiver{curl, sink};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, url.text.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_RANGE, offset > 0 ? range.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, nullptr);

  if (receiver.failure) std::rethrow_exception(receiver.failure);
  if (result == CURLE_OK) return Status(curl);
  const std::string message = std::format(
      "{}: {}", url.shown, detail.front() == '\0' ? curl_easy_strerror(result) : detail.data());
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    throw Error(message + "; name a file of the certificates to trust with SSL_CERT_FILE");
  }
  throw PassingError(message);
}

std::optional<Url> Http::NextPage(const Url& url) const {
  const std::optional<std::string> link = NextLink(Header(curl_.get(), "Link"));
  if (!link) return std::nullopt;
  std::optional<Url> next = ParseUrl(*link, &url);
  if (!next) throw Error(std::format("{} links to a next page that is no URL", url.shown));
  // A mirror passes on the Hub's own link, which may be out of reach. Its query names the page.
  return next->origin == url.origin ? next : ParseUrl("?" + next->query, &url);
}

void Http::FailStatus(const Url& url, long status) const {
  std::string message = std::format("{} answers {}", url.shown, status);
  const std::string reason = Header(curl_.get(), "X-Error-Message");
  if (!reason.empty() && (token_.empty() || reason.find(token_) == reason.npos)) {
    message += std::format(" ({})", reason.substr(0, kLongestReason));
  }
  const bool refused = status == 401 || status == 403;
  if (status == 429 && token_.empty()) message += ", a rate limit that HF_TOKEN raises";
  // Storage refuses a signed URL that has expired, and the next try gets a new one.
  if (status == 408 || status == 429 || status >= 500 ||
      (refused && url.origin != endpoint_.origin)) {
    throw PassingError(
        message, AskedWait(Header(curl_.get(), "Retry-After"), Header(curl_.get(), "RateLimit")));
  }
  if (refused) {
    throw Error(message + (token_.empty()
                               ? "; it is gone, or needs HF_TOKEN set to a token that may read it"
                               : "; it is gone, or HF_TOKEN has expired or may not read it"));
  }
  throw Error(message + "; check HF_ENDPOINT, or get the files elsewhere and name them by path");
}

}  // namespace ablate::hub
