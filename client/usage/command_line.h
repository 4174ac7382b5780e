#pragma once

#include <string>
#include <vector>

namespace ablate {

// Carries out the command that the program's arguments name, and returns the exit code. Throws
// BadInput for a mistake in usage.
int RunCommandLine(const std::vector<std::string>& arguments);

}  // namespace ablate
