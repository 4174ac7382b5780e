#include "server/security/certificate.h"

#include <openssl/bn.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <format>
#include <memory>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/rpc/connect_file.h"

namespace ablate::server {
namespace {

template <typename Object, auto kFree>
using Owned = std::unique_ptr<Object, decltype([](Object* object) { kFree(object); })>;
using Buffer = Owned<BIO, BIO_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;

// Clients trust this one certificate, so dates would add nothing but a way for a wrong clock or a
// long sweep to break them. The second is RFC 5280's value for "does not expire".
constexpr const char* kNotBefore = "19700101000000Z";
constexpr const char* kNotAfter = "99991231235959Z";
constexpr int kSerialBits = 127;

void Check(bool succeeded) {
  if (succeeded) return;
  std::array<char, 256> cause{};
  ERR_error_string_n(ERR_get_error(), cause.data(), cause.size());
  throw Error(std::format("OpenSSL cannot make a certificate: {}", cause.data()));
}

// What `write` puts in a buffer.
template <typename Write>
std::string TextOf(const Write& write) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  Check(buffer && write(buffer.get()));
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(buffer.get(), &data));
  return {data, size};
}

Identity IdentityOf(const Key& key, const Certificate& certificate) {
  return {
      .key = TextOf([&](BIO* out) {
        return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
      }),
      .certificate = TextOf([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); })};
}

void AddExtension(X509* certificate, int id, const std::string& value) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()));
  Check(extension && X509_add_ext(certificate, extension.get(), -1));
}

Identity NewIdentity() {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate certificate(X509_new());
  const Owned<BIGNUM, BN_free> serial(BN_new());
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  Check(key && certificate && serial && name);
  X509* fields = certificate.get();

  Check(X509_set_version(fields, X509_VERSION_3));
  Check(BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY));
  Check(BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(fields)) != nullptr);
  Check(ASN1_TIME_set_string_X509(X509_getm_notBefore(fields), kNotBefore));
  Check(ASN1_TIME_set_string_X509(X509_getm_notAfter(fields), kNotAfter));
  Check(X509_NAME_add_entry_by_NID(name.get(), NID_commonName, MBSTRING_ASC,
                                   reinterpret_cast<const unsigned char*>(kCoordinatorName), -1, -1,
                                   0));
  Check(X509_set_subject_name(fields, name.get()) && X509_set_issuer_name(fields, name.get()));
  Check(X509_set_pubkey(fields, key.get()));
  AddExtension(fields, NID_subject_alt_name, std::format("DNS:{}", kCoordinatorName));
  AddExtension(fields, NID_basic_constraints, "critical,CA:FALSE");
  AddExtension(fields, NID_ext_key_usage, "serverAuth");
  Check(X509_sign(fields, key.get(), EVP_sha256()) > 0);
  return IdentityOf(key, certificate);
}

Buffer ReaderOf(const std::string& text) {
  Buffer buffer(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Check(buffer != nullptr);
  return buffer;
}

// Without this, OpenSSL would ask the terminal for the password of an encrypted key.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

}  // namespace

Identity LoadIdentity(const std::filesystem::path& secrets) {
  // One file, so that no crash can leave a key without its certificate.
  const std::filesystem::path file = secrets / "tls.pem";
  if (!std::filesystem::exists(file)) {
    const Identity made = NewIdentity();
    WriteFileAtomically(file, made.key + made.certificate, 0600);
  }
  const std::string text = ReadFile(file, 1 << 20);
  const Key key(PEM_read_bio_PrivateKey(ReaderOf(text).get(), nullptr, NoPassword, nullptr));
  const Certificate certificate(
      PEM_read_bio_X509(ReaderOf(text).get(), nullptr, NoPassword, nullptr));
  if (!key || !certificate || X509_check_private_key(certificate.get(), key.get()) != 1 ||
      X509_check_host(certificate.get(), kCoordinatorName, 0, 0, nullptr) != 1) {
    ERR_clear_error();
    throw BadInput(
        std::format("{}: not a key with its certificate for {}; remove it to have new ones made, "
                    "and hand out the connect files again",
                    file.string(), kCoordinatorName));
  }
  return IdentityOf(key, certificate);
}

}  // namespace ablate::server
