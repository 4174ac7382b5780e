#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace ablate {

// What NAME.idx says of NAME.bin, which holds bare ids.
struct MegatronIndex {
  int64_t id_bytes = 0;
  uint64_t file_bytes = 0;
};

bool IsMegatronIndex(const std::filesystem::path& path);

// Nothing if no such index lies beside the file. Throws BadInput if it is damaged, or of ids that
// are no integers.
std::optional<MegatronIndex> IndexBeside(const std::filesystem::path& token_file);

}  // namespace ablate
