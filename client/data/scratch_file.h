#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "common/base/files.h"

namespace ablate {

// A file of work in progress, which is appended to and then read anywhere. Failures throw Error.
class ScratchFile {
 public:
  // Creates it, or cuts an existing one to its first `kept` bytes.
  ScratchFile(std::filesystem::path path, int64_t kept);

  int64_t size() const { return written_ + std::ssize(buffer_); }

  void Append(std::string_view bytes);
  // Makes all that was appended readable, and with Sync durable too.
  void Flush();
  void Sync();

  // Asks the disk for bytes that will soon be read, without waiting.
  void Prefetch(int64_t offset, int64_t size) const;
  void Read(int64_t offset, std::span<std::byte> bytes) const;

 private:
  std::filesystem::path path_;
  Descriptor file_;
  int64_t written_;
  std::string buffer_;
};

template <typename Value>
std::string_view BytesOf(std::span<const Value> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace ablate
