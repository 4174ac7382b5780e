#pragma once

#include <filesystem>

namespace ablate {

// Where prepared datasets are kept: ABLATE_CACHE, else XDG_CACHE_HOME/ablate or ~/.cache/ablate.
std::filesystem::path DefaultCacheDirectory();

}  // namespace ablate
