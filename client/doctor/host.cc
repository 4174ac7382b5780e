#include "client/doctor/host.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdlib>
#include <format>

#include "ablate/cores.h"
#include "ablate/error.h"
#include "ablate/files.h"
#include "ablate/json.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "server/store/folder.h"
#include "worker/agent/hardware.h"
#include "worker/agent/process.h"

namespace ablate::doctor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kTooLittleSpace = 100'000'000;
// About what the checkpoints and the model of one 160M run take.
constexpr int64_t kLittleSpace = 5'000'000'000;

fs::path EnginePath() { return SiblingProgram("ablate-engine"); }

// Throws Error with what the engine said if it does not start.
int64_t GpusOfEngine() {
  Pipe output = OpenPipe();
  Pipe errors = OpenPipe();
  ChildProcess engine({.program = EnginePath(),
                       .arguments = {"devices"},
                       .out = output.write_end.get(),
                       .err = errors.write_end.get()});
  const auto drain = [](Pipe& pipe) {
    pipe.write_end = Descriptor();
    const Descriptor& source = pipe.read_end;
    std::string text;
    std::string piece(4096, '\0');
    for (ssize_t size = 0; (size = read(source.get(), piece.data(), piece.size())) > 0;) {
      text.append(piece, 0, static_cast<size_t>(size));
    }
    return text;
  };
  const std::string complaint =
      drain(errors);  // First, since the one line of output fits its pipe.
  const ExitStatus status = engine.Wait();
  if (status.code != 0 || status.signal != 0) {
    throw Error(std::format("ablate-engine {}: {}", status.Describe(),
                            complaint.substr(0, complaint.find('\n'))));
  }
  return ParseJson(drain(output), "ablate-engine devices").at("gpus");
}

// Throws Error unless a file there can be written, synced and locked.
void TryFileIn(const fs::path& dir, bool with_lock) {
  std::string name = dir / ".ablate-doctor-XXXXXX";
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) ThrowSystemError("write in", dir);
  unlink(name.c_str());
  if (write(file.get(), "\n", 1) != 1 || fsync(file.get()) != 0) ThrowSystemError("write in", dir);
  if (with_lock && flock(file.get(), LOCK_EX | LOCK_NB) != 0)
    ThrowSystemError("lock files in", dir);
}

}  // namespace

bool HasEngine() { return fs::exists(EnginePath()); }

Finding CheckDevices() {
  const auto found = [](Health health, std::string text, std::string remedy = "") {
    return Finding{"devices", "this host", health, std::move(text), std::move(remedy)};
  };
  if (!HasEngine()) {
    return found(Health::kSkipped, "this installation has no engine, so it cannot train",
                 "a client or a coordinator needs none; for a worker, install all of ablate");
  }
  int64_t gpus = 0;
  try {
    gpus = GpusOfEngine();
  } catch (const Error& error) {
    return found(Health::kProblem, error.what(),
                 "install ablate again; if a GPU library is at fault, check `nvidia-smi`");
  }
  if (gpus > 0) {
    return found(Health::kOk, std::format("{}: {}", Counted(gpus, "GPU"), DeviceModel("/", true)));
  }
  const std::string cores =
      std::format("{}: {}", Counted(UsableCores(), "core"), DeviceModel("/", false));
  if (!fs::exists("/dev/nvidiactl")) return found(Health::kOk, cores + "; no GPU");
  if (NameGpus(std::getenv("CUDA_VISIBLE_DEVICES"), 1).empty()) {
    return found(Health::kWarning, cores + "; CUDA_VISIBLE_DEVICES hides every GPU",
                 "unset it, or under Slurm ask for GPUs");
  }
  return found(Health::kProblem, cores + "; the engine finds none of this host's GPUs",
               "build or install with ABLATE_BUILD=cuda, which needs driver 580 or later");
}

Finding CheckFreeSpace(const std::string& subject, int64_t free_bytes) {
  Finding finding = {"storage", subject, Health::kOk,
                     ReadableBytes(static_cast<double>(free_bytes)) + " free"};
  if (free_bytes < kLittleSpace) {
    finding.health = free_bytes < kTooLittleSpace ? Health::kProblem : Health::kWarning;
    finding.remedy =
        "make room, as with `ablate gc`, or use a larger disk; `ablate plan` says what a sweep "
        "needs";
  }
  return finding;
}

Finding CheckFolder(const fs::path& dir, bool holds_database) {
  fs::path existing = fs::absolute(dir);
  for (std::error_code unknown; !fs::exists(existing, unknown) && existing.has_relative_path();) {
    existing = existing.parent_path();
  }
  struct statfs system{};
  try {
    TryFileIn(existing, holds_database);
    if (statfs(existing.c_str(), &system) != 0) ThrowSystemError("inspect", existing);
  } catch (const Error& error) {
    return {"storage", dir, Health::kProblem, error.what(),
            holds_database ? "give --dir a folder of yours on a local disk"
                           : "set ABLATE_CACHE to a folder that can be written"};
  }
  Finding finding = CheckFreeSpace(dir, static_cast<int64_t>(system.f_bavail) * system.f_frsize);
  const std::string_view network =
      server::NetworkFileSystemName(static_cast<uint32_t>(system.f_type));
  if (holds_database && !network.empty() && finding.health == Health::kOk) {
    finding.health = Health::kWarning;
    finding.text += std::format(", on {}, where each query holds up the coordinator", network);
    finding.remedy = "give --dir a folder on a local disk; workers need not share it";
  }
  return finding;
}

}  // namespace ablate::doctor
