#pragma once

#include <chrono>
#include <string>

namespace ablate {

using Seconds = std::chrono::duration<double>;

// "45s", "3m 05s", "2h 10m" or "3d 4h".
std::string DurationLabel(Seconds duration);

}  // namespace ablate
