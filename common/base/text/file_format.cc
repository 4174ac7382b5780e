#include "common/base/text/file_format.h"

#include <array>
#include <fstream>
#include <system_error>
#include <utility>

#include "common/base/strings.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// The first that a name has decides. Editors on Windows add ".txt" to whatever name is typed.
constexpr auto kEndings = std::to_array<std::pair<std::string_view, NamedFormat>>(
    {{".jsonl", NamedFormat::kJsonLines},
     {".jsonl.txt", NamedFormat::kJsonLines},
     {".ndjson", NamedFormat::kJsonLines},
     {".ndjson.txt", NamedFormat::kJsonLines},
     {".json", NamedFormat::kJson},
     {".parquet", NamedFormat::kParquet},
     {".csv", NamedFormat::kCsv},
     {".tsv", NamedFormat::kTsv},
     {".arrow", NamedFormat::kArrow},
     {".feather", NamedFormat::kArrow},
     {".txt", NamedFormat::kText}});

// Whether the name decides, as it does for a file that is damaged at its start.
bool IsNamedAndPresent(NamedFormat format, const fs::path& path) {
  std::error_code ignored;
  return FormatOfName(path) == format && fs::is_regular_file(path, ignored) &&
         std::ifstream(path).is_open() && FirstBytes(path, kGitLfsPointer.size()) != kGitLfsPointer;
}

}  // namespace

std::string FirstBytes(const fs::path& path, size_t count) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return {};
  std::ifstream file(path, std::ios::binary);
  std::string head(count, '\0');
  head.resize(file.read(head.data(), std::ssize(head)).gcount());
  return head;
}

bool HasCompressedName(const fs::path& path) {
  const std::string extension = LowerCase(path.extension());
  return extension == ".gz" || extension == ".zst" || extension == ".zstd";
}

std::string UncompressedName(const fs::path& path) {
  return LowerCase(HasCompressedName(path) ? path.stem() : path.filename());
}

NamedFormat FormatOfName(const fs::path& path) {
  const std::string name = UncompressedName(path);
  for (const auto& [ending, format] : kEndings) {
    if (name.ends_with(ending)) return format;
  }
  return NamedFormat::kUnknown;
}

bool IsNamedAsRows(const fs::path& path) {
  const NamedFormat format = FormatOfName(path);
  if (format == NamedFormat::kJson) return HasCompressedName(path);
  return format != NamedFormat::kUnknown && format != NamedFormat::kText;
}

bool IsParquet(const fs::path& path) {
  return FirstBytes(path, 5) == "PAR1\x15" || IsNamedAndPresent(NamedFormat::kParquet, path);
}

bool IsArrow(const fs::path& path) {
  using namespace std::string_view_literals;
  const std::string head = FirstBytes(path, 8);
  return head == "ARROW1\0\0"sv || (head.starts_with("\xFF\xFF\xFF\xFF") && head.ends_with('\0')) ||
         IsNamedAndPresent(NamedFormat::kArrow, path);
}

}  // namespace ablate
