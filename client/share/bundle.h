#pragma once

#include <filesystem>
#include <string>

#include "client/access/source.h"

namespace ablate {

struct BundleRequest {
  Source source;
  std::string sweep;
  std::filesystem::path folder;
  bool with_data = false;  // Copies the corpus, and all else that would keep its original path.
  bool skips_secret_check = false;
};

// The folder appears whole or not at all, and must be new or empty. Throws BadInput for a sweep
// whose text is not stored or seems to hold a credential, and for data to copy that is no longer
// what the sweep was trained on.
void WriteBundle(const BundleRequest& request);

}  // namespace ablate
