#include "client/doctor/host.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdlib>
#include <format>

#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "common/base/cores.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "server/store/folder.h"
#include "worker/agent/engine_questions.h"
#include "worker/agent/hardware.h"

namespace ablate::doctor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kTooLittleSpace = 100'000'000;
// About what the checkpoints and the model of one 160M run take.
constexpr int64_t kLittleSpace = 5'000'000'000;

fs::path EnginePath() { return SiblingProgram("ablate-engine"); }

Finding CheckKernels(const std::string& gpu, const std::string& precision,
                     std::chrono::seconds patience) {
  Finding finding = {"kernels", std::format("GPU {}, {}", gpu, precision)};
  try {
    const KernelProof proof = AskForProof(EnginePath(), gpu, precision, patience);
    finding.text = std::format("{} kernels, {} graph replay", proof.kernels,
                               proof.replay ? "with" : "without");
    if (proof.fallback.empty()) return finding;
    finding.health = Health::kWarning;
    finding.text += ": " + proof.fallback;
    finding.remedy =
        "runs here are right, but slower; if other GPUs of this model pass, suspect the card, and "
        "otherwise report this to ablate's maintainers";
  } catch (const Error& error) {
    finding.health = Health::kProblem;
    finding.text = error.what();
    finding.remedy = "check it with `nvidia-smi`, or leave it out of CUDA_VISIBLE_DEVICES";
  }
  return finding;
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

Findings CheckDevices(std::chrono::seconds patience) {
  const auto found = [](Health health, std::string text, std::string remedy = "") {
    return Findings{{"devices", "this host", health, std::move(text), std::move(remedy)}};
  };
  if (!HasEngine()) {
    return found(Health::kSkipped, "this installation has no engine, so it cannot train",
                 "a client or a coordinator needs none; for a worker, install all of ablate");
  }
  Devices devices;
  try {
    devices = AskForDevices(EnginePath());
  } catch (const Error& error) {
    return found(Health::kProblem, error.what(),
                 "install ablate again; if a GPU library is at fault, check `nvidia-smi`");
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const bool hides_all = NameGpus(visible, 1).empty();
  if (!devices.problem.empty() && !hides_all) {
    return found(Health::kProblem, "it has a GPU that ablate cannot use: " + devices.problem,
                 "mend that, or set CUDA_VISIBLE_DEVICES= to train on the CPU");
  }
  if (const std::vector<std::string> gpus = NameGpus(visible, devices.gpus); !gpus.empty()) {
    const std::string count = Counted(std::ssize(gpus), "GPU");
    Findings findings = found(Health::kOk, std::format("{}: {}", count, DeviceModel("/", true)));
    Note(std::format("Testing the kernels on {}.", count));
    for (const std::string& gpu : gpus) {
      for (const char* precision : {"float32", "bf16"}) {
        findings.push_back(CheckKernels(gpu, precision, patience));
      }
    }
    return findings;
  }
  const std::string cores =
      std::format("{}: {}", Counted(UsableCores(), "core"), DeviceModel("/", false));
  if (!fs::exists("/dev/nvidiactl")) return found(Health::kOk, cores + "; no GPU");
  if (hides_all) {
    return found(Health::kWarning, cores + "; CUDA_VISIBLE_DEVICES hides every GPU",
                 "unset it, or under Slurm ask for GPUs");
  }
  return found(Health::kProblem, cores + "; the engine finds none of this host's GPUs",
               "check `nvidia-smi`, and that CUDA_VISIBLE_DEVICES names GPUs that exist");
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
