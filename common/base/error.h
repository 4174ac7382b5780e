#pragma once

#include <stdexcept>

namespace ablate {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadInput = 2;

// A failure that is not the user's input, such as a full disk. The message names the cause and,
// where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Something the user gave is wrong, and nothing stored has changed. The message starts with
// "FILE:LINE: " or "FILE: " where a file is at fault.
class BadInput : public Error {
 public:
  using Error::Error;
};

}  // namespace ablate
