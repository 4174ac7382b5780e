#pragma once

#include <string>

#include "client/access/source.h"

// Finds what a user's name for a sweep or a run stands for.
namespace ablate {

bool IsSweep(const Reader& read, const std::string& name);

// Throws BadInput that lists the nearest names unless there is such a sweep.
void RequireSweep(const Reader& read, const std::string& name);

// The id of the run that starts with `prefix`. Throws BadInput that lists the runs it fits if there
// are several, and the nearest runs and sweeps if there is none.
std::string ResolveRun(const Reader& read, const std::string& prefix);

// Empty for a run that no sweep has any more.
std::string StateOfRun(const Reader& read, const std::string& run);

}  // namespace ablate
