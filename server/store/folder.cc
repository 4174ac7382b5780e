#include "server/store/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <format>
#include <system_error>
#include <thread>

#include "common/base/error.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

struct FileSystem {
  uint32_t type;
  std::string_view name;
};

// FUSE may be anything, sshfs and GlusterFS included.
constexpr auto kNetworkFileSystems = std::to_array<FileSystem>({{0x00006969, "NFS"},
                                                                {0x0000517B, "SMB"},
                                                                {0xFE534D42, "SMB"},
                                                                {0xFF534D42, "CIFS"},
                                                                {0x0BD00BD0, "Lustre"},
                                                                {0x47504653, "GPFS"},
                                                                {0x19830326, "BeeGFS"},
                                                                {0x00C36400, "CephFS"},
                                                                {0xAAD7AAEA, "PanFS"},
                                                                {0x5346414F, "AFS"},
                                                                {0x6B414653, "AFS"},
                                                                {0x01161970, "GFS2"},
                                                                {0x7461636F, "OCFS2"},
                                                                {0x65735546, "FUSE"}});

[[noreturn]] void Refuse(const fs::path& dir, std::string_view cause) {
  throw BadInput(std::format("{}: {}", dir.string(), cause));
}

// The kernel drops the lock when its holder dies, however that happens.
Descriptor Lock(const fs::path& dir) {
  Descriptor file(open((dir / "coordinator.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) Refuse(dir, "cannot write there: " + std::generic_category().message(errno));
  // A coordinator that was killed a moment ago may not be gone yet.
  for (int tries = 0; flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) {
      Refuse(dir, "its file system has no locks, which the database needs; use a local disk");
    }
    if (tries == 50) {
      Refuse(dir,
             "another coordinator is using this folder; stop it, submit to it through the "
             "folder's connect.json, or use another folder");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return file;
}

}  // namespace

std::string_view NetworkFileSystemName(uint32_t type) {
  for (const FileSystem& known : kNetworkFileSystems) {
    if (known.type == type) return known.name;
  }
  return {};
}

Folder::Folder(const fs::path& dir) {
  std::error_code error;
  fs::create_directories(dir, error);
  if (error) Refuse(dir, "cannot make this folder: " + error.message());
  path_ = fs::canonical(dir);
  if (ValidUtf8(path_.string()) != path_.string()) {
    Refuse(dir, "the path is not UTF-8, which the protocol needs; use another folder");
  }
  lock_ = Lock(path_);
}

std::string_view Folder::NetworkFileSystem() const {
  struct statfs status{};
  if (statfs(path_.c_str(), &status) != 0) ThrowSystemError("inspect", path_);
  return NetworkFileSystemName(static_cast<uint32_t>(status.f_type));
}

}  // namespace ablate::server
