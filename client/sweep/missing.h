#pragma once

#include <vector>

#include "client/data/hub/catalog.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

// The public data that a sweep names and the cache lacks.
class Missing {
 public:
  void Add(const hub::Request& request, const Location& where) {
    if (empty()) first_ = where;
    hub::Merge(request, requests_);
  }

  bool empty() const { return requests_.empty(); }
  const std::vector<hub::Request>& requests() const { return requests_; }

  // Throws BadInput with the command that fetches it, if there is any.
  void Refuse() const {
    if (empty()) return;
    first_.Fail(std::string(requests_.front().source->name) +
                " is not fetched yet. This gets all that the sweep lacks:\n  " +
                hub::FetchCommand(requests_));
  }

 private:
  std::vector<hub::Request> requests_;
  Location first_;
};

}  // namespace ablate::sweep
