#include "client/data/reader/token_file.h"

#include <algorithm>
#include <array>
#include <format>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "ablate/token_shard.h"
#include "client/data/reader/foreign_files.h"
#include "client/data/reader/megatron_index.h"
#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// llm.c's header is 256 numbers of 32 bits: the magic, the version, the count of ids, and zeros.
constexpr int64_t kHeaderBytes = 1024;
constexpr int64_t kShardHeaderBytes = 32;
constexpr int64_t kIdsInARead = int64_t{1} << 16;

// Fewer zeros than this at the end may be padding, and so may more if they are little of the file.
constexpr int64_t kFewestUnwrittenIds = 64;
constexpr int64_t kMostPaddingIds = 4096;
constexpr int64_t kIdsForEachOfPadding = 50;

struct HeaderLayout {
  uint32_t magic;
  uint32_t version;
  int64_t id_bytes;
};
constexpr std::array<HeaderLayout, 2> kLayouts = {{{20240520, 1, 2}, {20240801, 7, 4}}};

[[noreturn]] void Refuse(const fs::path& path, const std::string& cause) {
  throw BadInput(path.string() + ": " + cause);
}

TokenFile DescribeWithHeader(const fs::path& path, std::string_view bytes,
                             const HeaderLayout& layout) {
  const int64_t size = std::ssize(bytes);
  const auto version = NumberAt<uint32_t>(bytes, 4);
  const int64_t count = NumberAt<uint32_t>(bytes, 8);
  if (size >= kHeaderBytes && version != layout.version) {
    Refuse(path, std::format("the llm.c header has version {}, but only {} is known", version,
                             layout.version));
  }
  const int64_t expected = kHeaderBytes + count * layout.id_bytes;
  if (size != expected) {
    Refuse(path, std::format("the llm.c header promises {} ids in {} bytes, but the file has {}; "
                             "fetch or write it again",
                             count, expected, size));
  }
  return {path, kHeaderBytes, layout.id_bytes, count};
}

TokenFile DescribeBare(const fs::path& path, std::string_view bytes, int bits) {
  const int64_t size = std::ssize(bytes);
  int64_t id_bytes = bits == 0 ? 2 : bits / 8;
  if (const std::optional<MegatronIndex> index = IndexBeside(path)) {
    if (index->file_bytes != bytes.size()) {
      Refuse(path, std::format("its Megatron index promises {} bytes, but the file has {}; fetch "
                               "or write both again",
                               index->file_bytes, size));
    }
    id_bytes = index->id_bytes;
  } else if (const std::optional<std::string> cause = OtherContentOf(bytes, bits)) {
    Refuse(path, *cause);
  }
  if (size % id_bytes != 0) {
    Refuse(path, std::format("{} bytes are no whole number of {}-bit ids, so the file is truncated "
                             "or holds something else",
                             size, 8 * id_bytes));
  }
  return {path, 0, id_bytes, size / id_bytes};
}

// Writers such as nanoGPT's give the file its full size first, and then fill it.
void RefuseUnwrittenTail(const TokenFile& file, std::string_view bytes) {
  const std::string_view tail =
      bytes.substr(bytes.size() - std::min(file.size, kMostPaddingIds) * file.id_bytes);
  const auto zeros =
      static_cast<int64_t>(tail.size() - (tail.find_last_not_of('\0') + 1)) / file.id_bytes;
  if (zeros == kMostPaddingIds ||
      (zeros >= kFewestUnwrittenIds && zeros * kIdsForEachOfPadding > file.size)) {
    Refuse(file.path,
           std::format("the last {}{} ids are all 0, so the file's end was never written; write "
                       "it again, or cut the zeros off",
                       zeros, zeros == kMostPaddingIds ? " or more" : ""));
  }
}

template <typename Id>
void ReadIds(const TokenFile& file, int64_t first, int64_t count, int64_t vocabulary,
             const std::function<void(std::span<const int32_t>)>& sink) {
  std::ifstream stream(file.path, std::ios::binary);
  stream.seekg(file.header_bytes + first * file.id_bytes);
  std::vector<Id> stored;
  std::vector<int32_t> ids;
  for (int64_t done = 0; done < count; done += kIdsInARead) {
    stored.resize(std::min(kIdsInARead, count - done));
    if (!stream.read(reinterpret_cast<char*>(stored.data()), std::ssize(stored) * file.id_bytes)) {
      Refuse(file.path, "cannot read all of it; try again once it is complete");
    }
    Id largest = 0;
    for (const Id id : stored) largest = std::max(largest, id);
    const auto is_outside = [&](Id id) { return id >= static_cast<uint64_t>(vocabulary); };
    if (is_outside(largest)) {
      const auto outside = std::ranges::find_if(stored, is_outside);
      Refuse(file.path,
             std::format("id {} at position {} is outside the tokenizer's vocabulary of {}; name "
                         "the tokenizer that wrote the file, and check the ids' width ({} bits)",
                         *outside, first + done + (outside - stored.begin()), vocabulary,
                         8 * file.id_bytes));
    }
    ids.assign(stored.begin(), stored.end());
    sink(ids);
  }
}

}  // namespace

TokenFile DescribeTokenFile(const fs::path& path, int bare_bits) {
  const MappedFile mapped(path);
  const std::string_view bytes = mapped.bytes();
  if (bytes.empty()) Refuse(path, "the file is empty");
  if (const std::optional<std::string> cause = ForeignFormatOf(path, bytes)) Refuse(path, *cause);
  const auto* layout =
      std::ranges::find(kLayouts, NumberAt<uint32_t>(bytes, 0), &HeaderLayout::magic);
  TokenFile file = layout != kLayouts.end() ? DescribeWithHeader(path, bytes, *layout)
                                            : DescribeBare(path, bytes, bare_bits);
  RefuseUnwrittenTail(file, bytes);
  return file;
}

TokenFile DescribeShard(const fs::path& path) {
  const TokenShard shard(path);
  return {path, kShardHeaderBytes, shard.vocabulary() > 65536 ? 4 : 2, shard.size()};
}

// Not through a mapping, whose pages would all count as this process's memory.
void ReadTokenFile(const TokenFile& file, int64_t first, int64_t count, int64_t vocabulary,
                   const std::function<void(std::span<const int32_t>)>& sink) {
  const auto read = file.id_bytes == 1   ? ReadIds<uint8_t>
                    : file.id_bytes == 2 ? ReadIds<uint16_t>
                    : file.id_bytes == 4 ? ReadIds<uint32_t>
                                         : ReadIds<uint64_t>;
  read(file, first, count, vocabulary, sink);
}

}  // namespace ablate
