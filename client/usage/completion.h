#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/usage/commands.h"

// Shell completion. A shell's script knows no command or option: at each Tab it asks the program,
// as `ablate __complete WORD...`.
namespace ablate::usage {

inline constexpr std::string_view kCompleteWord = "__complete";

// Prints a shell's script.
Subcommand CompletionCommand();

// What the last word, which may be empty, could become: lines of "CANDIDATE<tab>DESCRIPTION", or
// the one line ":files" or ":folders". For --flag=value, the candidates are values alone.
std::string Complete(const std::vector<Subcommand>& commands, std::span<const std::string> words);

}  // namespace ablate::usage
