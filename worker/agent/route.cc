#include "worker/agent/route.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "common/base/files.h"

namespace ablate {
namespace {

// Connecting a datagram socket only picks its route.
std::string SourceOfRoute(const addrinfo& target) {
  const Descriptor probe(socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> digits{};
  const bool found =
      probe && connect(probe.get(), target.ai_addr, target.ai_addrlen) == 0 &&
      getsockname(probe.get(), source, &size) == 0 &&
      getnameinfo(source, size, digits.data(), digits.size(), nullptr, 0, NI_NUMERICHOST) == 0;
  return found ? digits.data() : "";
}

}  // namespace

std::string HostOfAddress(std::string_view address) {
  std::string_view host = address.substr(0, address.rfind(':'));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return std::string(host);
}

std::string OwnAddressToward(const std::string& host) {
  // In a fixed order, so that all hosts of a gang pick the same family.
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), "9", &hints, &found) != 0) continue;
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> targets(found, freeaddrinfo);
    for (const addrinfo* target = found; target != nullptr; target = target->ai_next) {
      if (std::string source = SourceOfRoute(*target); !source.empty()) return source;
    }
  }
  return "";
}

}  // namespace ablate
