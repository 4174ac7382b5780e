#include "common/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <format>
#include <random>
#include <system_error>

#include "common/base/error.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

std::string ErrnoText() { return std::generic_category().message(errno); }

[[noreturn]] void ThrowUnreadable(const fs::path& path) {
  const std::string cause = ErrnoText();
  throw BadInput(std::format("{}: cannot read it: {}", path.string(), cause));
}

Descriptor OpenToRead(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) ThrowUnreadable(path);
  return file;
}

}  // namespace

void ThrowSystemError(std::string_view action, const fs::path& path) {
  const bool full = errno == ENOSPC || errno == EDQUOT;
  const std::string cause = ErrnoText();
  throw Error(std::format("cannot {} {}: {}{}", action, path.string(), cause,
                          full ? "; free some space there and try again" : ""));
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

void ReadInPieces(const fs::path& path, const std::function<void(std::string_view)>& sink) {
  const Descriptor file = OpenToRead(path);
  std::array<char, 1 << 16> piece{};
  while (const ssize_t count = read(file.get(), piece.data(), piece.size())) {
    if (count < 0 && errno != EINTR) ThrowUnreadable(path);
    if (count > 0) sink({piece.data(), static_cast<size_t>(count)});
  }
}

std::string ReadFile(const fs::path& path, uint64_t max_bytes) {
  std::string text;
  ReadInPieces(path, [&](std::string_view piece) {
    if (text.append(piece).size() > max_bytes) {
      throw BadInput(
          std::format("{}: larger than the limit of {} bytes", path.string(), max_bytes));
    }
  });
  return text;
}

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file = OpenToRead(path);
  struct stat status{};
  if (fstat(file.get(), &status) != 0) ThrowUnreadable(path);
  if (!S_ISREG(status.st_mode)) throw BadInput(path.string() + ": not a regular file");
  if (status.st_size == 0) return;
  const void* data = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) ThrowSystemError("map", path);
  bytes_ = {static_cast<const char*>(data), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

AtomicFile::AtomicFile(fs::path path, mode_t mode) : path_(std::move(path)), partial_(path_) {
  // Random, because writers on several hosts may share the folder.
  partial_ += std::format(".{:08x}{}", std::random_device{}(), kPartialSuffix);
  file_ = Descriptor(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file_) ThrowSystemError("create", path_);
}

AtomicFile::~AtomicFile() {
  if (file_) unlink(partial_.c_str());
}

void AtomicFile::Append(std::string_view bytes) {
  WriteAt(size_, bytes);
  size_ += bytes.size();
}

void AtomicFile::WriteAt(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) ThrowSystemError("write", path_);
    bytes.remove_prefix(count);
    offset += count;
  }
}

void AtomicFile::Commit() {
  if (fsync(file_.get()) != 0 || rename(partial_.c_str(), path_.c_str()) != 0) {
    ThrowSystemError("write", path_);
  }
  file_ = Descriptor();
  SyncDirectory(fs::absolute(path_).parent_path());
}

void WriteFileAtomically(const fs::path& path, std::string_view bytes, mode_t mode) {
  AtomicFile file(path, mode);
  file.Append(bytes);
  file.Commit();
}

void SyncDirectory(const fs::path& path) {
  const Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // EINVAL: some network file systems cannot sync a folder.
  if (!directory || (fsync(directory.get()) != 0 && errno != EINVAL)) {
    ThrowSystemError("sync", path);
  }
}

fs::path SiblingProgram(std::string_view name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace ablate
