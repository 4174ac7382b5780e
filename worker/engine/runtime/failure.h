#pragma once

#include <exception>
#include <string>

#include "ablate/events.h"
#include "common/base/error.h"

namespace ablate {

// A call failed because another rank has gone away or cannot be reached.
class PeerLost : public Error {
 public:
  using Error::Error;
};

// An exception's message, without the stack trace that LibTorch appends to its own.
std::string MessageOf(const std::exception& error);

// How an attempt has ended that threw this.
Outcome OutcomeOf(const std::exception& error);

}  // namespace ablate
