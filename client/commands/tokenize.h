#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/usage/arguments.h"

namespace ablate {

// The inputs and --field.
void AddCorpus(Arguments& arguments, std::vector<std::string>& inputs, std::string& field);

// The file itself, or for a name such as "pythia" that is no path, the one that has been fetched.
std::filesystem::path FindTokenizer(const std::filesystem::path& given);

}  // namespace ablate
