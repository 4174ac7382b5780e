#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace ablate {

// Throws Error: "cannot ACTION PATH: " and the text of errno.
[[noreturn]] void ThrowSystemError(std::string_view action, const std::filesystem::path& path);

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Hands a file or pipe to `sink` in pieces. Throws BadInput if it cannot be read.
void ReadInPieces(const std::filesystem::path& path,
                  const std::function<void(std::string_view)>& sink);

// The whole of a file or pipe. Throws BadInput if it cannot be read or is larger than `max_bytes`.
std::string ReadFile(const std::filesystem::path& path, uint64_t max_bytes = uint64_t{1} << 30);

// A read-only mapping of a whole file. Throws BadInput if it cannot be opened.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// A file that appears whole or not at all, even through a power cut. It is written under a name
// that ends in kPartialSuffix, and removed unless committed. Failures throw Error with the path.
class AtomicFile {
 public:
  static constexpr std::string_view kPartialSuffix = ".partial";

  explicit AtomicFile(std::filesystem::path path, mode_t mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Unbuffered.
  void Append(std::string_view bytes);
  void WriteAt(uint64_t offset, std::string_view bytes);
  void Commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;
  Descriptor file_;
  uint64_t size_ = 0;
};

void WriteFileAtomically(const std::filesystem::path& path, std::string_view bytes,
                         mode_t mode = 0666);

// Makes the creation, renaming or removal of the folder's entries durable.
void SyncDirectory(const std::filesystem::path& path);

// A program that is installed beside the running one, such as "ablate-engine".
std::filesystem::path SiblingProgram(std::string_view name);

}  // namespace ablate
