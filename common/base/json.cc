#include "common/base/json.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>

#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate {
namespace {

constexpr int kMaxDepth = 64;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t LineOf(std::string_view text, size_t offset) {
  return 1 + std::ranges::count(text.substr(0, offset), '\n');
}

// The parser needs no stack for nesting, but copying and printing a value do.
void RefuseDeepNesting(std::string_view text, std::string_view origin) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxDepth) {
      throw BadInput(std::format("{}:{}: JSON is nested more than {} levels deep", origin,
                                 LineOf(text, i), kMaxDepth));
    }
  }
}

// The library's message without its error code and position.
std::string_view CauseOf(const Json::exception& error) {
  const std::string_view message = error.what();
  const size_t colon = message.find(": ");
  return message.substr((colon == std::string_view::npos ? message.find("] ") : colon) + 2, 200);
}

}  // namespace

Json NumberToJson(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

double NumberFromJson(const Json& value) {
  if (value == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (value == "Infinity") return kInfinity;
  if (value == "-Infinity") return -kInfinity;
  return value.get<double>();
}

std::string DumpJson(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json ParseJson(std::string_view text, std::string_view origin) {
  RefuseDeepNesting(text, origin);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw BadInput(std::format("{}:{}: not valid JSON: {}", origin,
                               LineOf(text, std::max<size_t>(error.byte, 1) - 1), CauseOf(error)));
  } catch (const Json::exception& error) {
    throw BadInput(std::format("{}: not valid JSON: {}", origin, CauseOf(error)));
  }
}

Json ReadJsonFile(const std::filesystem::path& path) {
  return ParseJson(ReadFile(path), path.string());
}

}  // namespace ablate
