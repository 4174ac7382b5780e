#pragma once

#include <filesystem>

#include "client/usage/arguments.h"

namespace ablate {

// --task-dir and --limit.
void AddRows(Arguments& arguments, std::filesystem::path& task_dir, int& limit);

// The folder that --task-dir names, which must exist, or else the default one.
std::filesystem::path TaskDirectory(const std::filesystem::path& given);

}  // namespace ablate
