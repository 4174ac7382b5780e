#pragma once

#include <cstdint>
#include <string_view>

namespace ablate {

// CRC-64/XZ. Pass an earlier result as `so_far` to go on with more bytes.
uint64_t Checksum(std::string_view bytes, uint64_t so_far = 0);

}  // namespace ablate
