#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "client/data/reader/rows.h"
#include "common/base/text/text_stream.h"

namespace ablate {

// A file or pipe as what it is: either rows, or plain text.
struct OpenedFile {
  std::unique_ptr<RowReader> rows;
  bool rows_are_json = true;  // Each is a whole object, and not the bytes of the field.
  std::optional<TextStream> text;
  std::string head;  // What has been read of the text, unchecked.
};

// Without a `field`, every row is a JSON object. `json_is_rows` is as in Corpus. Throws BadInput.
OpenedFile OpenFile(const std::filesystem::path& path, const std::optional<std::string>& field,
                    bool json_is_rows = false);

}  // namespace ablate
