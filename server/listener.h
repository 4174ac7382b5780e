#pragma once

#include <memory>

#include "server/server.h"

namespace ablate::server {

class Coordinator;

// A coordinator that accepts calls from its construction, which writes the connect files, to its
// destruction.
class Listener {
 public:
  explicit Listener(const ServerOptions& options);
  ~Listener();

  Coordinator& coordinator() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ablate::server
