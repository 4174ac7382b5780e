#include "server/slurm/duration.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <format>

namespace ablate::slurm {
namespace {

using std::chrono::seconds;

constexpr std::string_view kUnitLetters = "dhms";
constexpr std::array<seconds, 4> kUnits = {std::chrono::days(1), std::chrono::hours(1),
                                           std::chrono::minutes(1), seconds(1)};

void SkipSpaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
}

std::optional<int64_t> TakeNumber(std::string_view& text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  text = {end, text.end()};
  return number;
}

std::optional<seconds> ParseWithLetters(std::string_view text) {
  seconds total{0};
  for (size_t unit = 0; !text.empty(); ++unit) {
    const std::optional<int64_t> number = TakeNumber(text);
    SkipSpaces(text);
    if (!number || text.empty()) return std::nullopt;
    unit = kUnitLetters.find(text.front(), unit);
    if (unit == kUnitLetters.npos) return std::nullopt;
    total += *number * kUnits.at(unit);
    text.remove_prefix(1);
    SkipSpaces(text);
  }
  return total;
}

std::optional<seconds> ParseAsSlurmDoes(std::string_view text) {
  const bool has_days = text.find('-') != text.npos;
  seconds total{0};
  for (size_t unit = has_days ? 0 : 1; unit < kUnits.size(); ++unit) {
    const std::optional<int64_t> number = TakeNumber(text);
    if (!number) break;
    total += *number * kUnits.at(unit);
    if (text.empty() && (has_days || unit + 1 == kUnits.size())) return total;
    if (!text.starts_with(unit == 0 ? '-' : ':')) break;
    text.remove_prefix(1);
  }
  return std::nullopt;
}

}  // namespace

std::optional<seconds> ParseDuration(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (text == "0") return seconds(0);
  return text.find_first_of("-:") == text.npos ? ParseWithLetters(text) : ParseAsSlurmDoes(text);
}

std::string DurationText(seconds duration) {
  std::string text;
  for (size_t unit = 0; unit < kUnits.size(); ++unit) {
    if (duration < kUnits.at(unit)) continue;
    text += std::format("{}{}", duration / kUnits.at(unit), kUnitLetters[unit]);
    duration %= kUnits.at(unit);
  }
  return text.empty() ? "0s" : text;
}

}  // namespace ablate::slurm
