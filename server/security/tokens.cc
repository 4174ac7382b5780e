#include "server/security/tokens.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <format>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/strings.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTokenBytes = 32;

std::string LoadToken(const fs::path& file) {
  if (!fs::exists(file)) WriteFileAtomically(file, NewToken() + "\n", 0600);
  std::string token = ReadFile(file);
  token.erase(token.find_last_not_of("\r\n") + 1);
  if (!IsHex(token, 2 * kTokenBytes)) {
    throw BadInput(std::format("{}: not a token; remove it to have a new one made", file.string()));
  }
  return token;
}

}  // namespace

std::string_view RoleName(Role role) {
  constexpr std::array kNames = {"reader", "user", "worker", "owner"};
  return kNames.at(static_cast<size_t>(role));
}

bool Includes(Role held, Role needed) {
  return held == needed || held == Role::kOwner || (held == Role::kUser && needed == Role::kReader);
}

std::string NewToken() {
  std::array<unsigned char, kTokenBytes> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("cannot get random bytes");
  std::string token;
  for (const unsigned char byte : bytes) token += std::format("{:02x}", byte);
  return token;
}

Tokens::Tokens(const fs::path& secrets) {
  for (const Role role : kRoles) {
    tokens_.at(static_cast<size_t>(role)) =
        LoadToken(secrets / std::format("{}.token", RoleName(role)));
  }
}

std::optional<Role> Tokens::RoleOf(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!authorization.starts_with(kScheme)) return std::nullopt;
  const std::string_view given = authorization.substr(kScheme.size());
  for (const Role role : kRoles) {
    const std::string& token = Of(role);
    if (given.size() == token.size() &&
        CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0) {
      return role;
    }
  }
  return std::nullopt;
}

}  // namespace ablate::server
