#include "common/base/cache_directory.h"

#include <cstdlib>

#include "common/base/error.h"

namespace ablate {
namespace {

std::filesystem::path Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

std::filesystem::path DefaultCacheDirectory() {
  if (const std::filesystem::path own = Variable("ABLATE_CACHE"); !own.empty())
    return std::filesystem::absolute(own);
  if (const std::filesystem::path xdg = Variable("XDG_CACHE_HOME"); xdg.is_absolute())
    return xdg / "ablate";
  if (const std::filesystem::path home = Variable("HOME"); !home.empty())
    return home / ".cache/ablate";
  throw Error("HOME is not set; set ABLATE_CACHE to a folder for prepared datasets");
}

}  // namespace ablate
