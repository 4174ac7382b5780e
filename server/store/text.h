#pragma once

#include <string>
#include <string_view>

// Protobuf and many SQLite clients fail on text that is not UTF-8, and an engine prints anything.
namespace ablate::server {

// With '?' for NUL and for each byte that is no part of a character, so the length stays.
std::string ValidUtf8(std::string_view bytes);

// Valid UTF-8 of about `max_bytes` at most: a longer text loses its middle.
std::string Abridged(std::string_view text, size_t max_bytes);

// Valid UTF-8 with a space for each control character, so that it is one harmless line.
std::string OneLine(std::string_view text);

// The last lines of the last `max_bytes`, each as by OneLine, without those that are blank.
std::string LastLines(std::string_view text, int max_lines, size_t max_bytes);

}  // namespace ablate::server
