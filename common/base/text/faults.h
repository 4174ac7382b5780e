#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.h"

// The faults in a file's content, which a user may ask to skip. A file that cannot be read at all
// is plain BadInput, since the next attempt might read it.
namespace ablate {

// "FILE:ROW", or for row 0 the file alone.
std::string Place(const std::filesystem::path& file, int64_t row);

// The rows after it can still be read.
class BadRow : public BadInput {
 public:
  BadRow(const std::filesystem::path& file, int64_t row, std::string_view cause);
};

// The rest of the file is lost.
class BadFile : public BadInput {
 public:
  BadFile(const std::filesystem::path& file, int64_t row, std::string_view cause);
};

struct TextFault {
  size_t offset = 0;
  std::string cause;
};

// The first byte that is NUL or not valid UTF-8.
std::optional<TextFault> FindTextFault(std::string_view text);

// Valid UTF-8 of a length that suits a message.
std::string Shorten(std::string_view text);

// The cause for a row that has only the fields in `names`, a list for people to read.
std::string MissingField(const std::string& field, std::string_view names);

}  // namespace ablate
