#include "common/rpc/artifact_names.h"

#include <algorithm>
#include <charconv>

#include "common/base/error.h"
#include "common/base/strings.h"

namespace ablate {
namespace {

constexpr size_t kMaxFileName = 128;

bool Take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Without a sign or a leading zero, so that a number has one name.
bool Take(std::string_view& text, int64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const size_t digits = end - text.data();
  if (error != std::errc() || text[0] == '-' || (text[0] == '0' && digits > 1)) return false;
  text.remove_prefix(digits);
  return true;
}

}  // namespace

bool IsDigest(std::string_view text) { return IsHex(text, 64); }

bool IsRunId(std::string_view text) { return IsHex(text, 16); }

void CheckDigest(std::string_view text) {
  if (!IsDigest(text)) throw BadInput("a digest must be 64 lower-case hexadecimal digits");
}

void CheckRunId(std::string_view text) {
  if (!IsRunId(text)) throw BadInput("a run's id must be 16 lower-case hexadecimal digits");
}

std::optional<CheckpointId> ParseCheckpointName(std::string_view name) {
  CheckpointId id;
  const bool fits = Take(name, kCheckpointsFolder) && Take(name, "/attempt-") &&
                    Take(name, id.attempt) && Take(name, "-step-") && Take(name, id.step) &&
                    name == ".ckpt";
  return fits ? std::optional(id) : std::nullopt;
}

std::optional<int64_t> ParseModelName(std::string_view name) {
  int64_t attempt = 0;
  const bool fits = Take(name, "model-") && Take(name, attempt) && name.empty();
  return fits ? std::optional(attempt) : std::nullopt;
}

bool IsDatasetFile(std::string_view name) {
  return name == kEvaluationFile || name == kInitialWeightsFile ||
         std::ranges::count(kDatasetFiles, name) > 0;
}

bool IsModelFile(std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= kMaxFileName && !name.starts_with('.') &&
         !name.ends_with(AtomicFile::kPartialSuffix) && std::ranges::all_of(name, is_plain);
}

bool IsStagingName(std::string_view name) {
  return IsHex(name.substr(0, 16), 16) && name.substr(16) == AtomicFile::kPartialSuffix;
}

std::string_view FinalNameOf(std::string_view name) {
  if (!name.ends_with(AtomicFile::kPartialSuffix)) return name;
  const std::string_view stem = name.substr(0, name.size() - AtomicFile::kPartialSuffix.size());
  const size_t dot = stem.find_last_not_of("0123456789abcdef");
  return dot != stem.npos && stem[dot] == '.' && dot + 1 < stem.size() ? stem.substr(0, dot) : name;
}

bool IsRunFile(std::string_view name) { return AttemptOfRunFile(name).has_value(); }

std::optional<int64_t> AttemptOfRunFile(std::string_view name) {
  if (name == kRecordFile) return 0;
  if (const auto checkpoint = ParseCheckpointName(name)) return checkpoint->attempt;
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos || !IsModelFile(name.substr(slash + 1))) return std::nullopt;
  return ParseModelName(name.substr(0, slash));
}

}  // namespace ablate
