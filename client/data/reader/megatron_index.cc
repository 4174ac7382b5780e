#include "client/data/reader/megatron_index.h"

#include <array>
#include <string_view>

#include "client/data/reader/foreign_files.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text/file_format.h"

namespace ablate {
namespace {

using namespace std::string_view_literals;

// After the magic come the version (8 bytes), the code of the ids' type (1) and the counts of
// sequences and documents (8 each). Then each sequence has a length (4), and then each an offset
// (8).
constexpr std::string_view kIndexMagic = "MMIDIDX\0\0"sv;
constexpr size_t kTypeOffset = 17;
constexpr size_t kSequencesOffset = 18;
constexpr size_t kLengthsOffset = 34;

// By the type's code; 6 and 7 are floating-point numbers.
constexpr std::array<int64_t, 9> kIdBytesByType = {0, 1, 1, 2, 4, 8, 0, 0, 2};

}  // namespace

bool IsMegatronIndex(const std::filesystem::path& path) {
  return FirstBytes(path, kIndexMagic.size()) == kIndexMagic;
}

std::optional<MegatronIndex> IndexBeside(const std::filesystem::path& token_file) {
  const std::filesystem::path path = std::filesystem::path(token_file).replace_extension(".idx");
  if (!IsMegatronIndex(path)) return std::nullopt;
  const MappedFile mapped(path);
  const std::string_view bytes = mapped.bytes();
  const auto type = NumberAt<uint8_t>(bytes, kTypeOffset);
  const auto sequences = NumberAt<uint64_t>(bytes, kSequencesOffset);
  const int64_t id_bytes = type < kIdBytesByType.size() ? kIdBytesByType.at(type) : 0;
  if (NumberAt<uint64_t>(bytes, kIndexMagic.size()) != 1 || id_bytes == 0 || sequences == 0 ||
      sequences > bytes.size() || kLengthsOffset + 12 * sequences > bytes.size()) {
    throw BadInput(path.string() +
                   ": this is no whole Megatron index of integer ids; write it again, or move it "
                   "away and give --bits");
  }
  const uint64_t last_length = NumberAt<uint32_t>(bytes, kLengthsOffset + 4 * (sequences - 1));
  const auto last_offset = NumberAt<uint64_t>(bytes, kLengthsOffset + 12 * sequences - 8);
  return MegatronIndex{id_bytes, last_offset + last_length * id_bytes};
}

}  // namespace ablate
