#pragma once

#include <string>

#include "common/base/files.h"

// Where on the network a rank is. A library's own choice may be loopback, a bridge or a VPN.
namespace ablate {

struct Listener {
  Descriptor socket;
  int port;
};

// On a free port of this address alone.
Listener ListenAt(const std::string& host);

// This machine's address on the way to `host`, as digits. Nothing is sent.
std::string AddressTowards(const std::string& host);

// The name of the network interface that has this address.
std::string InterfaceOf(const std::string& address);

}  // namespace ablate
