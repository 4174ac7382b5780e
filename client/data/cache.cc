#include "client/data/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <format>
#include <system_error>

#include "common/base/error.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

void CreateFolder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) {
    throw Error(
        std::format("cannot create {}: {}; set ABLATE_CACHE to a folder that can be written",
                    path.string(), error.message()));
  }
}

Descriptor Lock(const fs::path& path, const std::function<void()>& on_wait) {
  bool waited = false;
  while (true) {
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!file) ThrowSystemError("create", path);
    while (flock(file.get(), waited ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
      if (errno == EINTR) continue;
      if (errno != EWOULDBLOCK) ThrowSystemError("lock", path);
      on_wait();
      waited = true;
    }
    // A holder removes the file before it lets go, and a lock on a removed file keeps nobody out.
    struct stat held{};
    struct stat named{};
    if (fstat(file.get(), &held) == 0 && stat(path.c_str(), &named) == 0 &&
        held.st_ino == named.st_ino) {
      return file;
    }
  }
}

}  // namespace

StagingFolder::StagingFolder(const fs::path& parent, const std::string& key,
                             const std::function<void()>& on_wait)
    : path_(parent / (key + ".partial")), lock_path_(parent / (key + ".lock")) {
  CreateFolder(parent);
  lock_ = Lock(lock_path_, on_wait);
  fs::remove_all(result());
  CreateFolder(result());
}

StagingFolder::~StagingFolder() {
  std::error_code ignored;
  fs::remove_all(keeps_work_ ? result() : path_, ignored);
  fs::remove(lock_path_, ignored);
}

void StagingFolder::Publish(const fs::path& entry) const {
  CreateFolder(entry.parent_path());
  if (rename(result().c_str(), entry.c_str()) != 0) ThrowSystemError("create", entry);
  SyncDirectory(entry.parent_path());
}

}  // namespace ablate
