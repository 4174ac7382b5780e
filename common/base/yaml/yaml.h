#pragma once

#include <filesystem>
#include <string_view>

#include "common/base/yaml/node.h"

// Both functions resolve the merge key `<<` as PyYAML does. They throw BadInput for bad syntax, a
// repeated key, a second document, or input past the limits on size, nesting and aliases.
namespace ablate {

// UTF-8, or UTF-16 with its byte-order mark, with any system's line ends.
Node ReadYamlFile(const std::filesystem::path& file);

// A value from the command line. Every node of the result has the location `option`.
Node ParseYamlValue(std::string_view text, const Location& option);

}  // namespace ablate
