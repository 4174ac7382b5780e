#include "worker/agent/hardware.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "ablate/cores.h"
#include "ablate/error.h"
#include "ablate/json.h"
#include "worker/agent/allocation.h"
#include "worker/agent/process.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> SplitAtCommas(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream >> std::ws, item, ',');) {
    items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
  }
  return items;
}

// Adds the value of each line "KEY : VALUE" that has this key.
void CollectValues(const fs::path& file, std::string_view key, std::set<std::string>& values) {
  std::ifstream lines(file);
  for (std::string name, value; std::getline(lines >> std::ws, name, ':');) {
    std::getline(lines, value);
    value.erase(0, value.find_first_not_of(" \t"));
    if (name.substr(0, name.find_last_not_of(" \t") + 1) == key) values.insert(value);
  }
}

// Starting the engine takes seconds, and this does not. /dev/dxg is the GPU under WSL.
bool HasGpuDevice() {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev", unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") || name == "dxg") return true;
  }
  return false;
}

int CountGpus(const fs::path& engine) {
  Pipe output = OpenPipe();
  ChildProcess process({.program = engine,
                        .arguments = {"devices"},
                        .out = output.write_end.get(),
                        .err = STDERR_FILENO});
  output.write_end = Descriptor();
  const ExitStatus status = process.Wait();  // Its one line fits the pipe.
  if (status.code != 0 || status.signal != 0) {
    throw Error(std::format(
        "`{} devices` {}; check the GPU driver, or set CUDA_VISIBLE_DEVICES= to train on the CPU",
        engine.string(), status.Describe()));
  }
  const std::string text = ReadFile(std::format("/proc/self/fd/{}", output.read_end.get()));
  return ParseJson(text, "ablate-engine devices").at("gpus");
}

}  // namespace

Hardware DetectHardware(const fs::path& engine, std::string_view device) {
  const std::optional<Allocation> allocation = FindAllocation();
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  // Slurm names the GPUs that it grants, but does not everywhere hide those of other jobs.
  if (device == "cpu" || (allocation && visible == nullptr)) visible = "";
  const bool may_have_gpus = !NameGpus(visible, 1).empty() && HasGpuDevice();
  const std::vector<std::string> gpus = NameGpus(visible, may_have_gpus ? CountGpus(engine) : 0);
  if (device == "cuda" && gpus.empty()) {
    throw BadInput(
        "no GPU is usable here; check the driver, CUDA_VISIBLE_DEVICES and that ablate was built "
        "for CUDA");
  }
  int cores = UsableCores();
  if (allocation && allocation->cores) cores = std::min(cores, *allocation->cores);
  return {.cores = cores, .gpus = gpus, .model = DeviceModel("/", !gpus.empty())};
}

std::string DeviceModel(const fs::path& root, bool of_gpus) {
  std::set<std::string> models;
  if (of_gpus) {
    std::error_code absent;
    for (const auto& gpu : fs::directory_iterator(root / "proc/driver/nvidia/gpus", absent)) {
      CollectValues(gpu.path() / "information", "Model", models);
    }
  } else {
    CollectValues(root / "proc/cpuinfo", "model name", models);
    if (models.empty()) CollectValues(root / "proc/cpuinfo", "CPU part", models);  // Arm.
  }
  std::string text;
  for (const std::string& model : models) text += (text.empty() ? "" : ", ") + model;
  return text.empty() ? "unknown" : text;
}

std::vector<std::string> NameGpus(const char* visible_devices, int count) {
  std::vector<std::string> names;
  if (visible_devices == nullptr) {
    for (int index = 0; index < count; ++index) names.push_back(std::to_string(index));
    return names;
  }
  for (const std::string& name : SplitAtCommas(visible_devices)) {
    // As in CUDA, the list ends at its first invalid entry, such as -1 or Slurm's NoDevFiles.
    const bool is_index = !name.empty() && name.find_first_not_of("0123456789") == name.npos;
    const bool is_uuid = name.starts_with("GPU-") || name.starts_with("MIG-");
    if (std::ssize(names) == count || !(is_index || is_uuid)) break;
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Slots DivideIntoSlots(const Hardware& hardware, int count) {
  const int gpus = static_cast<int>(hardware.gpus.size());
  if (gpus > 0 && count > gpus) {
    throw BadInput(
        std::format("--slots {} is more than the {} usable GPUs here, and a slot is a GPU; ask for "
                    "fewer, or set CUDA_VISIBLE_DEVICES= to train on the CPU",
                    count, gpus));
  }
  if (count == 0) count = gpus > 0 ? gpus : hardware.cores;
  return {.count = count,
          .threads = std::max(1, hardware.cores / count),
          .gpus = {hardware.gpus.begin(), hardware.gpus.begin() + std::min(count, gpus)},
          .model = hardware.model};
}

}  // namespace ablate
