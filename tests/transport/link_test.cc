#include "common/rpc/link.h"

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <stop_token>
#include <string>

#include "tests/support/temporary_directory.h"

namespace ablate {
namespace {

// No call is made: a channel connects only once it is used.
class LinkTest : public ::testing::Test {
 protected:
  std::filesystem::path Write(const std::string& token) const {
    WriteConnectFile(dir.path() / "connect.json", {.address = "localhost:0", .token = token});
    return dir.path() / "connect.json";
  }

  Route Current() {
    return link.Use([](const Route& route) { return route; });
  }

  void Fail() {
    EXPECT_THROW(link.Use([](const Route& /*route*/) { throw Unreachable("away"); }), Unreachable);
  }

  const test::TemporaryDirectory dir;
  const std::filesystem::path file = Write("first");
  Link link{file};
};

TEST_F(LinkTest, OnlyAFailureHasTheFileReadAgain) {
  const Route first = Current();
  Write("second");
  EXPECT_EQ(Current().info.token, "first");
  EXPECT_EQ(Current().channel, first.channel);
  Fail();
  EXPECT_EQ(Current().info.token, "second");
  EXPECT_NE(Current().channel, first.channel);
}

TEST_F(LinkTest, AFileThatIsGoneLeavesTheOldAddressAndADamagedOneIsRefusedUntilItIsMended) {
  std::filesystem::remove(file);
  Fail();
  EXPECT_EQ(Current().info.token, "first");
  EXPECT_THROW(Link{file}, BadInput);

  Fail();
  dir.Write("connect.json", "{");
  EXPECT_THROW(Current(), BadInput);
  Write("mended");
  EXPECT_EQ(Current().info.token, "mended");
}

TEST_F(LinkTest, ALateFailureOnAnOldChannelLeavesTheNewOneAlone) {
  Route renewed;
  const auto slow_call = [&](const Route& /*route*/) {
    Fail();
    renewed = Current();
    throw Unreachable("away");
  };
  EXPECT_THROW(link.Use(slow_call), Unreachable);
  EXPECT_EQ(Current().channel, renewed.channel);
}

TEST(RestTest, SaysWhetherItWasStopped) {
  std::stop_source source;
  EXPECT_TRUE(Rest(std::chrono::milliseconds(1), source.get_token()));
  source.request_stop();
  EXPECT_FALSE(Rest(std::chrono::hours(1), source.get_token()));
}

}  // namespace
}  // namespace ablate
