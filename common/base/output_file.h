#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace ablate {

// A kind of file that a command writes where the user says.
struct OutputKind {
  std::string_view name;                     // Such as "a report".
  std::vector<std::string_view> extensions;  // In lower case, with the dot; the usual one first.
  // Whether an existing file is one that ablate wrote as this kind.
  bool (*is_own)(std::string_view content);
};

// The path to write to, with links followed. Throws BadInput if its folder is missing, if its name
// promises another format, or if anything is there but an empty file or an earlier one of the kind.
std::filesystem::path CheckedOutputFile(const std::filesystem::path& file, const OutputKind& kind);

// Throws BadInput if a folder that is yet to be made would have a name such as model.tar.gz.
void RequireFolderName(const std::filesystem::path& folder);

}  // namespace ablate
