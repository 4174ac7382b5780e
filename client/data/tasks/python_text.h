#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Python's operations on strings, in which the harness's rules are written. All text is valid
// UTF-8.
namespace ablate::tasks {

std::string_view StripLeft(std::string_view text);
std::string_view StripRight(std::string_view text);
std::string_view Strip(std::string_view text);

// One pass from the left, without overlaps.
std::string Replace(std::string_view text, std::string_view from, std::string_view to);

// These map one character to one, so they differ from Python for a few such as a final sigma.
std::string Capitalize(std::string_view text);  // The rest becomes lower case.
std::string LowerFirst(std::string_view text);

std::string_view WithoutLastCharacter(std::string_view text);
int64_t CountCharacters(std::string_view text);

// The pieces between runs of white space, with the empty ones at either end.
int64_t CountWords(std::string_view text);

}  // namespace ablate::tasks
