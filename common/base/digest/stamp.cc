#include "common/base/digest/stamp.h"

#include <sys/stat.h>

#include <cerrno>
#include <ctime>
#include <format>
#include <system_error>

#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr time_t kSettleSeconds = 3;  // The coarsest file systems count in twos.
constexpr size_t kDigestDigits = 64;

}  // namespace

Stamp::Stamp(const fs::path& cache_dir, const std::vector<fs::path>& files) {
  const time_t now = std::time(nullptr);
  Digest digest;
  for (const fs::path& file : files) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) {
      const std::string cause = std::generic_category().message(errno);
      throw BadInput(std::format("{}: cannot read it: {}", file.string(), cause));
    }
    if (!S_ISREG(status.st_mode)) {
      throw BadInput(file.string() + ": not a regular file; save the text in one");
    }
    digest.Add(std::format("{} {} {} {}.{} {}.{}\n", fs::absolute(file).lexically_normal().string(),
                           status.st_ino, status.st_size, status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    settled_ = settled_ && status.st_ctim.tv_sec + kSettleSeconds <= now;
  }
  path_ = cache_dir / "stamps/v1" / digest.Finish();
}

std::optional<std::string> Stamp::Recall() const {
  try {
    std::string digest = ReadFile(path_, kDigestDigits);
    if (digest.size() == kDigestDigits) return digest;
    return std::nullopt;
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

void Stamp::Remember(const std::string& digest) const {
  if (!settled_ || Recall() == digest) return;
  std::error_code ignored;
  fs::create_directories(path_.parent_path(), ignored);
  try {
    WriteFileAtomically(path_, digest);
  } catch (const Error&) {
    return;  // The files will be read again next time.
  }
}

}  // namespace ablate
