#include "common/rpc/connect_file.h"

#include <arpa/inet.h>
#include <openssl/pem.h>

#include <algorithm>
#include <format>
#include <memory>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/format_version.h"
#include "common/base/json.h"

namespace ablate {
namespace {

constexpr int kFormatVersion = 1;
constexpr uint64_t kMaxBytes = 1 << 16;

// gRPC aborts on metadata with other characters.
bool IsPrintableWord(const Json& value) {
  if (!value.is_string()) return false;
  const auto& text = value.get_ref<const std::string&>();
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

bool IsLoopback(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  in_addr numeric{};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &numeric) == 1);
}

bool IsCertificate(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  return certificate != nullptr;
}

}  // namespace

ConnectInfo ReadConnectFile(const std::filesystem::path& path) {
  const auto refusal = [&](std::string_view cause) {
    return BadInput(std::format("{}: {}", path.string(), cause));
  };
  constexpr std::string_view kMalformed =
      "not a connect file; give the connect.json that `ablate server` writes in its folder";

  const std::string text = ReadFile(path, kMaxBytes);
  Json json;
  try {
    json = ParseJson(text, path.string());
  } catch (const BadInput&) {
    throw refusal(kMalformed);  // The parser's message may quote the token.
  }
  if (!json.is_object() || !json["format"].is_number_integer()) throw refusal(kMalformed);
  RefuseNewerFormat(json, "format", kFormatVersion, path.string());
  if (!IsPrintableWord(json["address"]) || !IsPrintableWord(json["token"])) {
    throw refusal(kMalformed);
  }
  ConnectInfo info{.address = json["address"], .token = json["token"]};
  if (IsPrintableWord(json["role"])) info.role = json["role"];
  if (const Json& certificate = json["certificate"]; !certificate.is_null()) {
    if (!certificate.is_string() || !IsCertificate(certificate)) {
      throw refusal("its certificate is damaged; copy the file from the coordinator again");
    }
    info.certificate = certificate;
  } else if (json["plaintext"] != true && !IsLoopback(info.address)) {
    throw refusal(
        "it has no certificate, so the token would cross the network in plain text; copy the file "
        "from the coordinator again");
  }
  return info;
}

void WriteConnectFile(const std::filesystem::path& path, const ConnectInfo& info) {
  Json json = {{"format", kFormatVersion},
               {"address", info.address},
               {"token", info.token},
               {"role", info.role}};
  if (info.certificate.empty()) {
    json["plaintext"] = true;
  } else {
    json["certificate"] = info.certificate;
  }
  WriteFileAtomically(path, DumpJson(json, 2) + "\n", 0600);
}

}  // namespace ablate
