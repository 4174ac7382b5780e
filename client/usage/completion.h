#pragma once

#include <span>
#include <string>
#include <string_view>

// Shell completion. A shell's script knows no command or option: at each Tab it asks the program,
// as `ablate __complete WORD...`.
namespace ablate {

inline constexpr std::string_view kCompleteWord = "__complete";

// What the last word, which may be empty, could become: lines of "CANDIDATE<tab>DESCRIPTION", or
// the one line ":files" or ":folders". For --flag=value, the candidates are values alone.
std::string Complete(std::span<const std::string> words);

}  // namespace ablate
