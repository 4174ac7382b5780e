#include "server/security/endpoint.h"

#include <arpa/nameser.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <resolv.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <format>
#include <memory>
#include <optional>
#include <system_error>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/strings.h"

namespace ablate::server {
namespace {

constexpr std::string_view kLoopback = "127.0.0.1";

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

struct HostPort {
  std::string host;
  uint16_t port = 0;
};

std::optional<HostPort> Split(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || colon == 0) return std::nullopt;
  const auto port = ParseNumber<uint16_t>(address.substr(colon + 1));
  if (!port) return std::nullopt;
  HostPort parts{.host = address.substr(0, colon), .port = *port};
  if (parts.host.starts_with('[') && parts.host.ends_with(']')) {
    parts.host = parts.host.substr(1, parts.host.size() - 2);
  } else if (parts.host.find(':') != std::string::npos) {
    return std::nullopt;
  }
  return parts;
}

// Null if the host is unknown. IPv4 is preferred, since every machine has it.
Addresses Resolve(const std::string& host, int port) {
  addrinfo* found = nullptr;
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) == 0) break;
  }
  return {found, freeaddrinfo};
}

std::string NumericHost(const sockaddr* address) {
  const bool v6 = address->sa_family == AF_INET6;
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, v6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in), text.data(), text.size(),
              nullptr, 0, NI_NUMERICHOST);
  return v6 ? std::format("[{}]", text.data()) : text.data();
}

bool IsLoopback(const std::string& numeric) {
  return numeric.starts_with("127.") || numeric == "[::1]";
}

bool IsInHostTable(const char* name) {
  bool found = false;
  sethostent(/*stay_open=*/0);
  while (const hostent* host = gethostent()) {
    found = found || strcasecmp(host->h_name, name) == 0;
    for (char** alias = host->h_aliases; *alias != nullptr; ++alias) {
      found = found || strcasecmp(*alias, name) == 0;
    }
  }
  endhostent();
  return found;
}

bool IsInDns(const char* name) {
  std::array<unsigned char, NS_PACKETSZ> answer{};
  return res_search(name, ns_c_in, ns_t_a, answer.data(), answer.size()) > 0 ||
         res_search(name, ns_c_in, ns_t_aaaa, answer.data(), answer.size()) > 0;
}

// How other machines most likely reach this one.
std::string OwnAddress() {
  std::array<char, NI_MAXHOST> name{};
  if (gethostname(name.data(), name.size() - 1) == 0) {
    // Many systems map their own name to 127.0.1.1, and are then seldom known to others by it.
    const Addresses own = Resolve(name.data(), 0);
    if (own && !IsLoopback(NumericHost(own->ai_addr))) {
      // Sources such as systemd's myhostname know the name on this machine alone.
      const bool published = IsInHostTable(name.data()) || IsInDns(name.data());
      return published ? name.data() : NumericHost(own->ai_addr);
    }
  }
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return std::string(kLoopback);
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> interfaces(first, freeifaddrs);
  for (const ifaddrs* it = first; it != nullptr; it = it->ifa_next) {
    const bool usable = (it->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
    if (usable && it->ifa_addr != nullptr && it->ifa_addr->sa_family == AF_INET) {
      return NumericHost(it->ifa_addr);
    }
  }
  return std::string(kLoopback);
}

// 0 if the address can be bound, else errno. gRPC would not say why it cannot.
int BindError(const Addresses& address) {
  const Descriptor probe(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const bool bound = probe &&
                     setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                     bind(probe.get(), address->ai_addr, address->ai_addrlen) == 0;
  return bound ? 0 : errno;
}

}  // namespace

Endpoint ChooseEndpoint(const std::string& listen, const std::string& earlier_address,
                        std::string_view flag) {
  const auto refusal = [&](std::string_view cause) {
    return BadInput(std::format("{} {}: {}", flag, listen, cause));
  };
  const auto asked = listen.empty() ? HostPort{std::string(kLoopback)} : Split(listen);
  if (!asked) throw refusal("give HOST:PORT, such as 127.0.0.1:7070, 0.0.0.0:7070 or [::1]:0");
  const Addresses address = Resolve(asked->host, asked->port);
  if (!address) throw refusal("the host is unknown; give a name or address of this machine");
  if (const int error = BindError(address); error != 0) {
    throw refusal(std::generic_category().message(error) +
                  "; give a free port, or 0, on an address of this machine");
  }

  Endpoint endpoint{.bind_host = NumericHost(address->ai_addr), .port = asked->port};
  endpoint.loopback = IsLoopback(endpoint.bind_host);
  if (endpoint.bind_host == "0.0.0.0" || endpoint.bind_host == "[::]") {
    endpoint.public_host = OwnAddress();
  } else {
    const bool by_name = !endpoint.loopback && asked->host.find(':') == std::string::npos;
    endpoint.public_host = by_name ? asked->host : endpoint.bind_host;
  }
  if (const auto earlier = Split(earlier_address); earlier && endpoint.port == 0) {
    const Addresses again = Resolve(asked->host, earlier->port);
    if (again && BindError(again) == 0) endpoint.port = earlier->port;
  }
  return endpoint;
}

}  // namespace ablate::server
