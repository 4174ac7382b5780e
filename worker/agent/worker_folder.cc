#include "worker/agent/worker_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <format>
#include <random>

#include "common/base/error.h"
#include "common/base/format_version.h"
#include "common/base/json.h"
#include "common/base/ownership.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;

std::string RandomDigits() { return std::format("{:08x}", std::random_device{}()); }

std::string HostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size()) != 0) ThrowSystemError("read", "the host's name");
  return name.data();
}

// A folder that was copied or moved to another host gets a new id, because two workers with one id
// would each end the other's attempts.
std::string KeepId(const fs::path& file, const std::string& host) {
  Json wanted = {{"format", kFormatVersion}, {"host", host}, {"file", fs::weakly_canonical(file)}};
  if (fs::exists(file)) {
    Json kept = ReadJsonFile(file);
    RefuseNewerFormat(kept, "format", kFormatVersion, file.string());
    if (!kept.is_object() || kept["format"] != kFormatVersion || !kept["id"].is_string()) {
      throw BadInput(
          std::format("{}: not a worker's file of format {}; remove it or use another "
                      "--dir",
                      file.string(), kFormatVersion));
    }
    wanted["id"] = kept["id"];
    if (DumpJson(kept) == DumpJson(wanted)) return kept["id"];
  }
  wanted["id"] = std::format("{}-{}", host.substr(0, host.find('.')), RandomDigits());
  WriteFileAtomically(file, DumpJson(wanted, 2) + "\n");
  return wanted["id"];
}

// Absolute. A folder that no worker has used may have files under the names that one writes to.
fs::path WithoutOthersFiles(const fs::path& dir) {
  std::error_code absent;
  if (fs::exists(dir / "worker.lock", absent)) return fs::absolute(dir);
  for (const fs::directory_entry& entry : fs::directory_iterator(dir, absent)) {
    const std::string name = entry.path().filename();
    if (name == "worker-copies" || (name.starts_with("slot-") && name.ends_with(".json"))) {
      RefuseIfPresent(entry.path());
    }
  }
  return fs::absolute(dir);
}

}  // namespace

Descriptor TryLock(const fs::path& dir, std::string_view name) {
  std::error_code failure;
  fs::create_directories(dir, failure);
  if (failure) {
    throw BadInput(std::format("{}: cannot use it as a folder: {}; give another --dir",
                               dir.string(), failure.message()));
  }
  const fs::path path = dir / name;
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) ThrowSystemError("create", path);
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) ThrowSystemError("lock", path);
  return {};
}

WorkerFolder::WorkerFolder(const fs::path& dir)
    : dir_(WithoutOthersFiles(dir)), lock_(TryLock(dir, "worker.lock")) {
  if (!lock_) {
    throw BadInput(std::format("another worker is using {}; give each worker a --dir of its own",
                               dir.string()));
  }
  identity_.host = HostName();
  identity_.id = KeepId(dir_ / "worker.json", identity_.host);
  identity_.incarnation = RandomDigits() + RandomDigits();
}

fs::path WorkerFolder::SpecFile(int slot) const { return dir_ / std::format("slot-{}.json", slot); }

}  // namespace ablate
