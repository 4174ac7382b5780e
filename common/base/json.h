#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace ablate {

// Keys are sorted, so equal values have equal text.
using Json = nlohmann::json;

// Strict JSON has no NaN or infinity, so they travel as the strings "NaN", "Infinity" and
// "-Infinity".
Json NumberToJson(double value);
double NumberFromJson(const Json& value);

// Never throws: bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string DumpJson(const Json& value, int indent = -1);

// Both accept a byte-order mark, and throw BadInput that names `origin` or the path, with the line.
// Nesting beyond 64 levels is refused.
Json ParseJson(std::string_view text, std::string_view origin);
Json ReadJsonFile(const std::filesystem::path& path);

}  // namespace ablate
