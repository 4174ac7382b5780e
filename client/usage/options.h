#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/access/source.h"
#include "client/render/format.h"
#include "client/usage/arguments.h"
#include "client/usage/command.h"
#include "common/base/error.h"

// What a command's file includes: its frame, and the arguments that several commands take.
namespace ablate {

inline constexpr int kLongestTimeout = 7 * 86'400;  // Seconds.

Parameter Positional(const std::string& name, const std::string& help);
Parameter SweepName();
Parameter RunName();

void AddSweepFile(Arguments& arguments, std::filesystem::path& file,
                  std::vector<std::string>& overrides);
void AddConnect(Arguments& arguments, std::filesystem::path& file);
void AddSource(Arguments& arguments, Source& source);
void AddSlots(Arguments& arguments, int& slots);
void AddFormat(Arguments& arguments, Format& format);
void AddReplace(Arguments& arguments, bool& replace);

}  // namespace ablate
