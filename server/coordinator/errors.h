#pragma once

#include "common/base/error.h"

namespace ablate::server {

// No sweep or run has this name.
class NotFound : public BadInput {
 public:
  using BadInput::BadInput;
};

// The caller should try again once a coordinator is back.
class ShuttingDown : public Error {
 public:
  ShuttingDown() : Error("the coordinator is shutting down") {}
};

}  // namespace ablate::server
