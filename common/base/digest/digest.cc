#include "common/base/digest/digest.h"

#include <openssl/evp.h>

#include <array>
#include <format>

#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate {
namespace {

void Check(int result) {
  if (result != 1) throw Error("OpenSSL failed to compute a SHA-256 digest");
}

}  // namespace

struct Digest::State {
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free};
};

Digest::Digest() : state_(std::make_unique<State>()) {
  Check(EVP_DigestInit_ex(state_->context.get(), EVP_sha256(), nullptr));
}

Digest::~Digest() = default;

void Digest::Add(std::string_view bytes) {
  Check(EVP_DigestUpdate(state_->context.get(), bytes.data(), bytes.size()));
}

std::string Digest::Finish() {
  std::array<unsigned char, 32> bytes{};
  Check(EVP_DigestFinal_ex(state_->context.get(), bytes.data(), nullptr));
  std::string text;
  for (const unsigned char byte : bytes) text += std::format("{:02x}", byte);
  return text;
}

std::string DigestOf(std::string_view bytes) {
  Digest digest;
  digest.Add(bytes);
  return digest.Finish();
}

std::string DigestOfFile(const std::filesystem::path& path) {
  Digest digest;
  ReadInPieces(path, [&](std::string_view piece) { digest.Add(piece); });
  return digest.Finish();
}

}  // namespace ablate
