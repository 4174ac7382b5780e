#include "client/data/hub/download.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <format>
#include <memory>
#include <utility>

#include "common/base/digest/digest.h"
#include "common/base/files.h"

namespace ablate::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigitsInPartialName = 16;

// The SHA-1 of a header and the content, as git names a file.
std::string BlobId(const fs::path& path, int64_t bytes) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  const auto check = [](int result) {
    if (result != 1) throw Error("OpenSSL failed to compute a SHA-1 digest");
  };
  const auto add = [&](std::string_view piece) {
    check(EVP_DigestUpdate(context.get(), piece.data(), piece.size()));
  };
  check(EVP_DigestInit_ex(context.get(), EVP_sha1(), nullptr));
  add(std::format("blob {}{}", bytes, '\0'));
  ReadInPieces(path, add);
  std::array<unsigned char, kSha1Digits / 2> digest{};
  check(EVP_DigestFinal_ex(context.get(), digest.data(), nullptr));
  std::string text;
  for (const unsigned char byte : digest) text += std::format("{:02x}", byte);
  return text;
}

// Unlike an AtomicFile, it outlasts a failure.
class PartialFile {
 public:
  explicit PartialFile(fs::path path)
      : path_(std::move(path)),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    if (!file_) ThrowSystemError("create", path_);
    size_ = static_cast<int64_t>(fs::file_size(path_));
  }

  const fs::path& path() const { return path_; }
  int64_t size() const { return size_; }

  void Append(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) ThrowSystemError("write", path_);
      bytes.remove_prefix(written);
      size_ += written;
    }
  }

  void Clear() {
    if (ftruncate(file_.get(), 0) != 0) ThrowSystemError("truncate", path_);
    size_ = 0;
  }

  void Publish(const fs::path& path) const {
    if (fsync(file_.get()) != 0) ThrowSystemError("write", path_);
    if (rename(path_.c_str(), path.c_str()) != 0) ThrowSystemError("create", path);
    SyncDirectory(path.parent_path());
  }

 private:
  fs::path path_;
  Descriptor file_;
  int64_t size_ = 0;
};

// Brings the partial file to the listed size.
void Complete(PartialFile& partial, const Url& url, const RemoteFile& file, Http& http,
              Retries& retries, const std::function<void(int64_t)>& on_bytes) {
  const auto take = [&](int64_t position, std::string_view bytes) {
    if (position > partial.size() || std::ssize(bytes) > file.bytes - position) {
      throw PassingError(url.shown + " sends bytes that are not of the listed file");
    }
    // A server that ignores ranges repeats what is here already.
    if (position + std::ssize(bytes) <= partial.size()) return;
    partial.Append(bytes.substr(partial.size() - position));
    retries.Advanced();
    on_bytes(partial.size());
  };
  retries.Run([&] {
    if (partial.size() < file.bytes) http.Get(url, partial.size(), take);
    if (partial.size() < file.bytes) {
      throw PassingError(
          std::format("{} ends after {} of {} bytes", url.shown, partial.size(), file.bytes));
    }
  });
}

}  // namespace

bool Matches(const fs::path& path, const RemoteFile& file) {
  std::error_code ignored;
  if (std::cmp_not_equal(fs::file_size(path, ignored), file.bytes)) return false;
  return file.digest ==
         (file.digest.size() == kSha1Digits ? BlobId(path, file.bytes) : DigestOfFile(path));
}

fs::path PartialPath(const fs::path& path, const RemoteFile& file) {
  return path.parent_path() / std::format(".{}.{}{}", path.filename().string(),
                                          file.digest.substr(0, kDigitsInPartialName),
                                          AtomicFile::kPartialSuffix);
}

void Download(const Url& url, const RemoteFile& file, const fs::path& path, Http& http,
              Retries retries, const std::function<void(int64_t)>& on_bytes) {
  PartialFile partial(PartialPath(path, file));
  // A second time, from the start, in case the damage was done on the way or by a power cut.
  for (int round = 0; round < 2; ++round) {
    Complete(partial, url, file, http, retries, on_bytes);
    if (Matches(partial.path(), file)) {
      partial.Publish(path);
      return;
    }
    partial.Clear();
  }
  fs::remove(partial.path());
  throw Error(
      std::format("{} came twice without its listed digest, {}, and is not kept; check HF_ENDPOINT "
                  "and any proxy",
                  url.shown, file.digest));
}

}  // namespace ablate::hub
