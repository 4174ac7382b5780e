#include "common/base/yaml/values.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <format>
#include <optional>

#include "common/base/strings.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

// Past this a double no longer holds every whole number.
constexpr double kLargestExact = 0x1p53;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// The text as from_chars reads it: without a plus sign, or underscores between digits.
std::string Bare(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string bare;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool between_digits =
        i > 0 && i + 1 < text.size() && IsDigit(text[i - 1]) && IsDigit(text[i + 1]);
    if (text[i] != '_' || !between_digits) bare += text[i];
  }
  return bare;
}

// "1.5B" as "1.5e9", which rounds once where a product would round twice.
std::string ExpandSuffix(std::string text) {
  if (text.size() < 2) return text;
  const std::string_view number = Trim(std::string_view(text).substr(0, text.size() - 1));
  switch (std::tolower(static_cast<unsigned char>(text.back()))) {
    case 'k':
      return std::format("{}e3", number);
    case 'm':
      return std::format("{}e6", number);
    case 'b':
    case 'g':
      return std::format("{}e9", number);
    case 't':
      return std::format("{}e12", number);
    default:
      return text;
  }
}

std::optional<int64_t> ParseWhole(std::string_view text) {
  if (const auto whole = ParseNumber<int64_t>(text)) return whole;
  const auto real = ParseNumber<double>(text);
  if (!real || std::abs(*real) > kLargestExact || *real != std::floor(*real)) return std::nullopt;
  return static_cast<int64_t>(*real);
}

// Spellings that parse as one number and may well mean another: 010 is octal in YAML 1.1, the
// list [1,000] holds 1 and 000, and 1.000 is a thousand in much of the world.
bool IsAmbiguous(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const bool leading_zero = text.size() > 1 && text[0] == '0' && IsDigit(text[1]);
  return leading_zero || (text.ends_with(".000") && text.size() <= 7 && text[0] != '0');
}

int64_t ReadWhole(const Node& node, std::string_view key, int64_t low, int64_t high,
                  bool with_suffix) {
  const std::string bare = Bare(node.text);
  const std::optional<int64_t> number = ParseWhole(ExpandSuffix(bare));
  std::string_view remedy;
  if (number && !with_suffix && !ParseWhole(bare)) {
    remedy = "a suffix is ambiguous here (2k may be 2000 or 2048), so write the number out";
  } else if (IsAmbiguous(bare) || bare.find(',') != std::string::npos) {
    remedy = "write a number as 1000 or 1_000, with no leading zero, and a list in brackets";
  } else if (number && *number >= low && *number <= high) {
    return *number;
  }
  const std::string most = high == INT64_MAX ? "upwards" : "to " + WithCommas(high);
  FailExpected(node, key, std::format("a whole number from {} {}", WithCommas(low), most), remedy);
}

std::optional<bool> ParseFlag(std::string_view text) {
  const std::string word = LowerCase(std::string(Trim(text)));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

// A scalar without quotes. Python's None counts too, since that is where the value goes.
Json ReadPlain(const Node& node, std::string_view key) {
  const std::string bare = Bare(node.text);
  if (bare == "null" || bare == "~" || bare == "None") return nullptr;
  if (const std::optional<bool> flag = ParseFlag(bare)) {
    if (LowerCase(bare) == (*flag ? "true" : "false")) return *flag;
    // The mixer may test it, or compare it with "off", and neither mistake would show.
    FailExpected(node, key, "plainly a flag or plainly text",
                 "write a flag as true or false, and text in quotes");
  }
  const std::optional<int64_t> whole = ParseNumber<int64_t>(bare);
  const bool is_number = ParseNumber<double>(bare).has_value();
  const bool has_only_digits = bare.find_first_not_of("-0123456789") == std::string::npos;
  const bool nearly_number = ParseNumber<double>(ExpandSuffix(bare)) || bare.ends_with(".inf") ||
                             (bare.find_first_not_of("0123456789,.") == std::string::npos &&
                              bare.find(',') != std::string::npos);
  if (is_number ? IsAmbiguous(bare) || (has_only_digits && !whole) : nearly_number) {
    FailExpected(node, key, "plainly a number or plainly text",
                 "write a number as 2048, 1_000 or 0.5, a list in brackets, and text in quotes");
  }
  if (whole) return *whole;
  return is_number ? Json(ReadReal(node, key)) : Json(ReadText(node, key));
}

}  // namespace

int64_t ReadCount(const Node& node, std::string_view key, int64_t low, int64_t high) {
  return ReadWhole(node, key, low, high, /*with_suffix=*/true);
}

int64_t ReadSize(const Node& node, std::string_view key, int64_t low, int64_t high) {
  return ReadWhole(node, key, low, high, /*with_suffix=*/false);
}

double ReadReal(const Node& node, std::string_view key) {
  const std::optional<double> number = ParseNumber<double>(ExpandSuffix(Bare(node.text)));
  if (!number || !std::isfinite(*number)) {
    FailExpected(node, key, "a number such as 0.003 or 3e-3",
                 node.text.find(',') == std::string::npos ? "" : "a list goes in brackets");
  }
  return *number == 0 ? 0.0 : *number;
}

bool ReadFlag(const Node& node, std::string_view key) {
  const std::optional<bool> flag = ParseFlag(node.text);
  if (!flag) FailExpected(node, key, "true or false");
  return *flag;
}

int64_t ReadBytes(const Node& node, std::string_view key) {
  constexpr std::string_view kPrefixes = "kmgt";
  const std::string text = LowerCase(Bare(node.text));
  std::string_view number = text;
  const bool binary = number.ends_with("i") || number.ends_with("ib");
  if (number.ends_with('b')) number.remove_suffix(1);
  if (binary) number.remove_suffix(1);
  const size_t power = number.empty() ? 0 : kPrefixes.find(number.back()) + 1;
  if (power > 0) number.remove_suffix(1);
  const double bytes =
      ParseNumber<double>(Trim(number)).value_or(0) * std::pow(binary ? 1024 : 1000, power);
  if (!(bytes >= 1e6 && bytes <= kLargestExact) || (binary && power == 0)) {
    FailExpected(node, key, "a size such as 512MB, 24GB or 16GiB");
  }
  return std::llround(bytes);
}

Json ReadAnyValue(const Node& node, std::string_view key) {
  if (node.is_empty()) return nullptr;
  if (node.is_scalar()) {
    return node.quoted ? Json(node.text.empty() ? "" : ReadText(node, key)) : ReadPlain(node, key);
  }
  Json value = node.is_list() ? Json::array() : Json::object();
  for (const Node& item : node.items) value.push_back(ReadAnyValue(item, key));
  for (const Entry& entry : node.entries) value[entry.key] = ReadAnyValue(entry.value, key);
  return value;
}

std::string ReadText(const Node& node, std::string_view key) {
  if (Trim(node.text).empty()) FailExpected(node, key, "text");
  // YAML's block styles end a value with a newline.
  std::string text = node.text.substr(0, node.text.find_last_not_of('\n') + 1);
  if (!IsPrintable(text)) FailExpected(node, key, "one line of UTF-8 without control characters");
  return text;
}

std::span<const Node> ReadList(const Node& node, std::string_view key) {
  if (node.is_empty() || (node.is_list() && node.items.empty())) {
    FailExpected(node, key, "a value or a list of values");
  }
  return node.is_list() ? std::span(node.items) : std::span(&node, 1);
}

std::vector<Node> ReadNames(const Node& node, std::string_view key) {
  if (!node.is_scalar()) {
    const std::span<const Node> items = ReadList(node, key);
    return {items.begin(), items.end()};
  }
  std::vector<Node> names;
  for (size_t start = 0; start == 0 || start < node.text.size();) {
    const size_t end = std::min(node.text.find(',', start), node.text.size());
    names.push_back(
        {node.kind, node.where, std::string(Trim(node.text.substr(start, end - start)))});
    start = end + 1;
  }
  return names;
}

}  // namespace ablate
