#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "server/scheduler/messages.h"

namespace ablate::server {

// One plain line on standard error, with the time in UTC. Thread-safe.
void Log(std::string_view text);

// Passes over a failure that is the same as the last one, since whatever fails is tried again.
void LogFailure(const std::exception& error);

// A line for the log if an operator should hear of the effect, as of workers that come and go or
// attempts that go wrong. Else empty.
std::string NewsOf(const Effect& effect);

}  // namespace ablate::server
