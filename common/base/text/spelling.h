#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/strings.h"

// Matching the names that users type, and putting their text in messages.
namespace ablate {

// Lower case without punctuation, so that "Non-Approx." equals "nonapprox". A percent sign and a
// decimal point stay, because they change a number's meaning.
std::string Fold(std::string_view name);

// The name that a misspelling is closest to, if any is close.
std::optional<std::string> Nearest(std::string_view typed, const std::vector<std::string>& names);

// "unknown WHAT 'typed'; did you mean 'suggestion'? The choices are a, b, c".
std::string UnknownName(std::string_view what, std::string_view typed,
                        const std::optional<std::string>& suggestion,
                        const std::vector<std::string>& choices);

// Well-formed UTF-8 without control characters.
bool IsPrintable(std::string_view text);

// Cut short if it is long, with escapes for what is invisible or is not UTF-8.
std::string Escape(std::string_view text);
std::string Quote(std::string_view text);

std::string Join(const std::vector<std::string>& parts, std::string_view separator = ", ");

// "1,234,567".
std::string WithCommas(int64_t number);

}  // namespace ablate
