#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "common/base/files.h"

// A shard is a 32-byte header and then ids, all little-endian. The header holds "ABLTOKNS", the
// format version (4 bytes), the bytes of an id (4: 2, or 4 for a vocabulary above 65,536), the
// vocabulary's size (8) and the number of ids (8).
namespace ablate {

// The files of a dataset's folder.
inline constexpr std::string_view kTrainShard = "train.tokens";
inline constexpr std::string_view kValidationShard = "validation.tokens";
inline constexpr std::string_view kTokenizerFile = "tokenizer.json";
inline constexpr std::string_view kTokenizerConfigFile = "tokenizer_config.json";
inline constexpr std::string_view kDatasetManifest = "dataset.json";

class TokenShard {
 public:
  // Throws BadInput for a file that is no shard, is truncated or has a newer format.
  explicit TokenShard(const std::filesystem::path& path);

  int64_t size() const { return size_; }
  int64_t vocabulary() const { return vocabulary_; }

  // Fills `ids` from position `offset` on. Throws BadInput for an id outside the vocabulary, and
  // Error if the file has been written to since it was opened.
  void Read(int64_t offset, std::span<int64_t> ids) const;

 private:
  std::filesystem::path path_;
  MappedFile file_;
  std::filesystem::file_time_type written_;
  int64_t id_bytes_ = 0;
  int64_t vocabulary_ = 0;
  int64_t size_ = 0;
};

// Nothing appears at the path before Commit.
class TokenShardWriter {
 public:
  TokenShardWriter(const std::filesystem::path& path, int64_t vocabulary);

  // Buffered. Throws BadInput for an id outside the vocabulary.
  void Append(std::span<const int32_t> ids);
  void Commit();
  int64_t size() const { return size_; }

 private:
  AtomicFile file_;
  int64_t vocabulary_;
  int64_t size_ = 0;
  std::string buffer_;
};

}  // namespace ablate
