#include "worker/engine/distributed/addresses.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <format>
#include <memory>

#include "common/base/error.h"

namespace ablate {
namespace {

struct Endpoint {
  std::string host;  // As digits. Empty for what is no IP address.
  int port = 0;
};

Endpoint EndpointOf(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(address, sizeof(sockaddr_storage), host.data(), host.size(), port.data(),
                  port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  return {host.data(), std::stoi(port.data())};
}

// A socket that listens at `host`, or one that is only routed to it and sends nothing.
Descriptor OpenSocket(const std::string& host, bool listening) {
  addrinfo hints{};
  hints.ai_socktype = listening ? SOCK_STREAM : SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), listening ? "0" : "9", &hints, &found)) {
    throw Error(std::format("cannot resolve {}: {}", host, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  Descriptor endpoint(socket(address->ai_family, address->ai_socktype | SOCK_CLOEXEC, 0));
  const int fd = endpoint.get();
  const bool opened =
      endpoint && (listening ? bind(fd, address->ai_addr, address->ai_addrlen) == 0 &&
                                   listen(fd, SOMAXCONN) == 0
                             : connect(fd, address->ai_addr, address->ai_addrlen) == 0);
  if (!opened) ThrowSystemError(listening ? "listen on" : "find a route to", host);
  return endpoint;
}

Endpoint LocalEndOf(const Descriptor& socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (getsockname(socket.get(), address, &size) != 0)
    ThrowSystemError("read the address of", "a socket");
  return EndpointOf(address);
}

}  // namespace

Listener ListenAt(const std::string& host) {
  Descriptor socket = OpenSocket(host, /*listening=*/true);
  const int port = LocalEndOf(socket).port;
  return {std::move(socket), port};
}

std::string AddressTowards(const std::string& host) {
  return LocalEndOf(OpenSocket(host, /*listening=*/false)).host;
}

std::string InterfaceOf(const std::string& address) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) ThrowSystemError("list", "the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> all(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr && EndpointOf(each->ifa_addr).host == address) return each->ifa_name;
  }
  throw Error(std::format("no network interface has the address {}", address));
}

}  // namespace ablate
