#include "common/base/checksum.h"

#include <array>
#include <cstring>

namespace ablate {
namespace {

constexpr uint64_t kPolynomial = 0xc96c5795d7870f42;

// kTables[n][b] is the remainder of the byte b with n zero bytes after it.
constexpr auto kTables = [] {
  std::array<std::array<uint64_t, 256>, 8> tables{};
  for (uint64_t byte = 0; byte < 256; ++byte) {
    uint64_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit)
        remainder = (remainder >> 1) ^ ((remainder & 1) * kPolynomial);
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

uint64_t Checksum(std::string_view bytes, uint64_t so_far) {
  uint64_t remainder = ~so_far;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= remainder;
    remainder = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) remainder ^= kTables[7 - i][(word >> (8 * i)) & 0xff];
  }
  for (const char byte : bytes) {
    remainder =
        kTables[0][(remainder ^ static_cast<unsigned char>(byte)) & 0xff] ^ (remainder >> 8);
  }
  return ~remainder;
}

}  // namespace ablate
