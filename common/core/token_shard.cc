#include "ablate/token_shard.h"

#include <array>
#include <bit>
#include <cstring>
#include <format>
#include <system_error>

#include "common/base/error.h"

namespace ablate {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'A', 'B', 'L', 'T', 'O', 'K', 'N', 'S'};
constexpr uint32_t kShardFormat = 1;
constexpr size_t kBufferBytes = size_t{1} << 20;

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t id_bytes;
  int64_t vocabulary;
  int64_t size;
};
static_assert(sizeof(Header) == 32);

uint32_t IdBytes(int64_t vocabulary) { return vocabulary > 65536 ? 4 : 2; }

}  // namespace

TokenShard::TokenShard(const std::filesystem::path& path)
    : path_(path), file_(path), written_(std::filesystem::last_write_time(path)) {
  const std::string_view bytes = file_.bytes();
  Header header{};
  if (bytes.size() >= sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  if (header.magic != kMagic) throw BadInput(path.string() + ": not a token shard");
  if (header.version > kShardFormat) {
    throw BadInput(std::format("{}: shard format {} is from a newer ablate; upgrade this one",
                               path.string(), header.version));
  }
  const uint64_t body = bytes.size() - sizeof header;
  if (header.vocabulary < 1 || header.id_bytes != IdBytes(header.vocabulary) ||
      body % header.id_bytes != 0 || body / header.id_bytes != static_cast<uint64_t>(header.size)) {
    throw BadInput(path.string() +
                   ": the shard is truncated or damaged; delete its folder and submit again");
  }
  id_bytes_ = header.id_bytes;
  vocabulary_ = header.vocabulary;
  size_ = header.size;
}

void TokenShard::Read(int64_t offset, std::span<int64_t> ids) const {
  if (offset < 0 || std::ssize(ids) > size_ - offset) {
    throw Error(std::format("{}: {} ids from position {} reach past its {}", path_.string(),
                            ids.size(), offset, size_));
  }
  const char* source = file_.bytes().data() + sizeof(Header) + offset * id_bytes_;
  for (int64_t& id : ids) {
    id = 0;
    std::memcpy(&id, source, id_bytes_);
    if (id >= vocabulary_) {
      throw BadInput(std::format("{}: id {} at position {} is outside the vocabulary of {}",
                                 path_.string(), id, offset + (&id - ids.data()), vocabulary_));
    }
    source += id_bytes_;
  }
  std::error_code removed;  // The mapping outlasts that.
  if (std::filesystem::last_write_time(path_, removed) != written_ && !removed) {
    throw Error(path_.string() + " has changed while it was being read");
  }
}

TokenShardWriter::TokenShardWriter(const std::filesystem::path& path, int64_t vocabulary)
    : file_(path), vocabulary_(vocabulary), buffer_(sizeof(Header), '\0') {}

void TokenShardWriter::Append(std::span<const int32_t> ids) {
  const size_t id_bytes = IdBytes(vocabulary_);
  const size_t used = buffer_.size();
  buffer_.resize(used + ids.size() * id_bytes);
  char* target = buffer_.data() + used;
  for (const int32_t id : ids) {
    if (id < 0 || id >= vocabulary_) {
      buffer_.resize(used);
      throw BadInput(std::format("id {} is outside the vocabulary of {}", id, vocabulary_));
    }
    // Sizes that the compiler knows become single stores.
    id_bytes == 2 ? std::memcpy(target, &id, 2) : std::memcpy(target, &id, 4);
    target += id_bytes;
  }
  size_ += std::ssize(ids);
  if (buffer_.size() >= kBufferBytes) {
    file_.Append(buffer_);
    buffer_.clear();
  }
}

void TokenShardWriter::Commit() {
  file_.Append(buffer_);
  const Header header{kMagic, kShardFormat, IdBytes(vocabulary_), vocabulary_, size_};
  file_.WriteAt(0, {reinterpret_cast<const char*>(&header), sizeof header});
  file_.Commit();
}

}  // namespace ablate
