#include "common/base/text/file_format.h"

#include <cctype>
#include <fstream>
#include <system_error>

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Whether the name decides, as it does for a file that is damaged at its start.
bool IsNamedAndPresent(NamedFormat format, const fs::path& path) {
  std::error_code ignored;
  return FormatOfName(path) == format && fs::is_regular_file(path, ignored) &&
         std::ifstream(path).is_open() && FirstBytes(path, kGitLfsPointer.size()) != kGitLfsPointer;
}

}  // namespace

std::string LowerCase(std::string name) {
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name;
}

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

NamedFormat FormatOfName(const fs::path& path) {
  const std::string name = LowerCase(HasCompressedName(path) ? path.stem() : path.filename());
  // Editors on Windows add ".txt" to whatever name is typed.
  for (const std::string extension : {".jsonl", ".ndjson"}) {
    if (name.ends_with(extension) || name.ends_with(extension + ".txt")) {
      return NamedFormat::kJsonLines;
    }
  }
  if (name.ends_with(".json")) return NamedFormat::kJson;
  if (name.ends_with(".parquet")) return NamedFormat::kParquet;
  if (name.ends_with(".csv")) return NamedFormat::kCsv;
  if (name.ends_with(".tsv")) return NamedFormat::kTsv;
  if (name.ends_with(".arrow") || name.ends_with(".feather")) return NamedFormat::kArrow;
  return name.ends_with(".txt") ? NamedFormat::kText : NamedFormat::kUnknown;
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
