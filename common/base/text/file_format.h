#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace ablate {

inline constexpr std::string_view kGitLfsPointer = "version https://git-lfs.";

// What a file's name says of its format. Nothing else in the name affects the documents in it.
enum class NamedFormat { kUnknown, kText, kJson, kJsonLines, kParquet, kCsv, kTsv, kArrow };
NamedFormat FormatOfName(const std::filesystem::path& path);

bool HasCompressedName(const std::filesystem::path& path);
// The file's name in lower case, without the extension of its compression.
std::string UncompressedName(const std::filesystem::path& path);
// Whether the name is that of a data set's rows, and not of one document.
bool IsNamedAsRows(const std::filesystem::path& path);

// By its first bytes or its name. Never a pipe, since both are read from their end.
bool IsParquet(const std::filesystem::path& path);
bool IsArrow(const std::filesystem::path& path);

// Up to `count`; none of a pipe, or of a file that cannot be read.
std::string FirstBytes(const std::filesystem::path& path, size_t count);

}  // namespace ablate
