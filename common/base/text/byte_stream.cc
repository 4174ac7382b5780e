#include "common/base/text/byte_stream.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "common/base/error.h"
#include "common/base/text/file_format.h"

namespace ablate {
namespace {

constexpr size_t kInputBytes = size_t{1} << 16;
constexpr size_t kMagicBytes = 4;

[[noreturn]] void ThrowUnreadable(const std::filesystem::path& path) {
  // The storage is at fault and not the input, so the work so far is kept.
  if (errno == EIO || errno == ESTALE || errno == ETIMEDOUT || errno == ENOTCONN) {
    ThrowSystemError("read", path);
  }
  const std::string cause = std::generic_category().message(errno);
  throw BadInput(path.string() + ": cannot read it: " + cause);
}

}  // namespace

ByteStream::ByteStream(std::filesystem::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) ThrowUnreadable(path_);
  if (HasInput()) decompressor_ = Decompressor::For(input_);
  if (input_.size() < kMagicBytes && HasCompressedName(path_)) {
    damage_ = "the compressed file is empty or truncated; fetch it again";
    input_.clear();
  }
}

size_t ByteStream::Read(std::span<char> bytes) {
  if (decompressor_) return Decompress(bytes);
  size_t done = 0;
  while (done < bytes.size() && HasInput()) {
    const size_t count = input_.copy(bytes.data() + done, bytes.size() - done, used_);
    used_ += count;
    done += count;
  }
  return done;
}

bool ByteStream::HasInput() {
  if (used_ < input_.size()) return true;
  input_.resize(kInputBytes);
  size_t size = 0;
  while (size < kInputBytes && !at_end_) {
    const ssize_t count = read(file_.get(), input_.data() + size, kInputBytes - size);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) ThrowUnreadable(path_);
    at_end_ = count == 0;
    size += count;
  }
  input_.resize(size);
  used_ = 0;
  position_ += std::ssize(input_);
  return size > 0;
}

size_t ByteStream::Decompress(std::span<char> bytes) {
  std::span<char> rest = bytes;
  while (!rest.empty() && damage_.empty() && (HasInput() || !decompressor_->between_frames())) {
    std::string_view input = std::string_view(input_).substr(used_);
    if (!decompressor_->Step(input, rest)) {
      damage_ = "the " + std::string(decompressor_->name()) +
                " data is truncated or damaged; fetch the file again";
    }
    used_ = input_.size() - input.size();
  }
  return bytes.size() - rest.size();
}

}  // namespace ablate
