#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>

#include "common/base/error.h"
#include "common/rpc/connect_file.h"
#include "server/security/certificate.h"
#include "server/security/tokens.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Tokens, AreDistinctAndLastUntilTheirFileIsRemoved) {
  const test::TemporaryDirectory secrets;
  const Tokens first(secrets.path());
  fs::remove(secrets.path() / "user.token");
  const Tokens second(secrets.path());
  for (const Role role : kRoles) {
    const std::string bearer = "Bearer " + first.Of(role);
    EXPECT_EQ(first.RoleOf(bearer), role);
    EXPECT_EQ(second.RoleOf(bearer), role == Role::kUser ? std::nullopt : std::optional(role));
  }
}

TEST(Tokens, NothingButAWholeTokenPasses) {
  const test::TemporaryDirectory secrets;
  const Tokens tokens(secrets.path());
  const std::string& token = tokens.Of(Role::kOwner);
  for (const std::string& value : {std::string(), std::string("Bearer "), token,
                                   "Bearer " + token.substr(1), "Bearer " + token + "0"}) {
    EXPECT_EQ(tokens.RoleOf(value), std::nullopt);
  }
  secrets.Write("reader.token", "\n");
  EXPECT_THAT([&] { Tokens{secrets.path()}; }, ThrowsMessage<BadInput>(HasSubstr("reader.token")));
}

TEST(Identity, IsKeptAndADamagedOneIsRefused) {
  const test::TemporaryDirectory secrets;
  const test::TemporaryDirectory elsewhere;
  const Identity identity = LoadIdentity(secrets.path());
  EXPECT_EQ(LoadIdentity(secrets.path()).certificate, identity.certificate);
  for (const std::string& text : {std::string(), identity.key, identity.certificate,
                                  identity.key + LoadIdentity(elsewhere.path()).certificate}) {
    secrets.Write("tls.pem", text);
    EXPECT_THAT([&] { LoadIdentity(secrets.path()); },
                ThrowsMessage<BadInput>(HasSubstr("tls.pem: ")));
  }
}

// Only files are read here: no address is dialled.
TEST(ConnectFile, AllowsPlainTextBeyondLoopbackOnlyIfItSaysSo) {
  const test::TemporaryDirectory dir;
  const auto read = [&](std::string_view address, std::string_view more) {
    return ReadConnectFile(dir.Write(
        "connect.json",
        std::format(R"({{"format": 1, "address": "{}", "token": "t"{}}})", address, more)));
  };
  for (const char* address : {"127.0.0.1:1", "[::1]:1", "localhost:1"}) {
    EXPECT_EQ(read(address, "").address, address);
  }
  for (const char* address : {"192.0.2.1:1", "127.0.0.1.invalid:1"}) {
    EXPECT_THAT([&] { read(address, ""); }, ThrowsMessage<BadInput>(HasSubstr("plain text")));
    EXPECT_EQ(read(address, R"(, "plaintext": true)").certificate, "");
  }
  for (const char* damaged : {R"(, "certificate": "")", R"(, "certificate": 1)"}) {
    EXPECT_THAT([&] { read("127.0.0.1:1", damaged); },
                ThrowsMessage<BadInput>(HasSubstr("certificate is damaged")));
  }
}

}  // namespace
}  // namespace ablate::server
