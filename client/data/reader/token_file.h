#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>

namespace ablate {

// Little-endian ids after a header, if any: a .bin file of llm.c, nanoGPT or Megatron, or a shard.
struct TokenFile {
  std::filesystem::path path;
  int64_t header_bytes = 0;
  int64_t id_bytes = 0;
  int64_t size = 0;  // In ids.
};

// `bare_bits` is the width of the ids where no header or index gives it: 8, 16, 32, 64, or 0 for
// 16. Throws BadInput for a file that is truncated or unfinished, whose ids have another width, or
// that is known to hold something else.
TokenFile DescribeTokenFile(const std::filesystem::path& path, int bare_bits);

// Of a dataset. Throws as TokenShard does.
TokenFile DescribeShard(const std::filesystem::path& path);

// Gives `count` ids from position `first` on, in pieces. Throws BadInput for one outside the
// vocabulary.
void ReadTokenFile(const TokenFile& file, int64_t first, int64_t count, int64_t vocabulary,
                   const std::function<void(std::span<const int32_t>)>& sink);

}  // namespace ablate
