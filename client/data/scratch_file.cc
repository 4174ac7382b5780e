#include "client/data/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace ablate {
namespace {

constexpr size_t kBufferBytes = size_t{1} << 19;

}  // namespace

ScratchFile::ScratchFile(std::filesystem::path path, int64_t kept)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)),
      written_(kept) {
  if (!file_ || ftruncate(file_.get(), kept) != 0) ThrowSystemError("create", path_);
}

void ScratchFile::Append(std::string_view bytes) {
  if (buffer_.append(bytes).size() >= kBufferBytes) Flush();
}

void ScratchFile::Flush() {
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t count = pwrite(file_.get(), rest.data(), rest.size(), written_);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) ThrowSystemError("write", path_);
    rest.remove_prefix(count);
    written_ += count;
  }
  buffer_.clear();
}

void ScratchFile::Sync() {
  Flush();
  if (fdatasync(file_.get()) != 0) ThrowSystemError("write", path_);
}

void ScratchFile::Prefetch(int64_t offset, int64_t size) const {
  posix_fadvise(file_.get(), offset, size, POSIX_FADV_WILLNEED);
}

void ScratchFile::Read(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(file_.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0) errno = ENODATA;
    if (count <= 0) ThrowSystemError("read", path_);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

}  // namespace ablate
