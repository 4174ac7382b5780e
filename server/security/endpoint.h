#pragma once

#include <string>
#include <string_view>

namespace ablate::server {

struct Endpoint {
  std::string bind_host;    // Numeric, with brackets if it is IPv6.
  std::string public_host;  // What others dial: never a wildcard.
  int port = 0;             // 0 leaves the choice to the kernel.
  bool loopback = false;
};

// Resolves the value of `flag`: HOST:PORT, or empty for loopback. Port 0 takes the port of
// `earlier_address` again if that is free, so that copies of the connect file stay valid. Throws
// BadInput if the option is malformed or the address cannot be had.
Endpoint ChooseEndpoint(const std::string& listen, const std::string& earlier_address,
                        std::string_view flag = "--listen");

}  // namespace ablate::server
