#include "worker/agent/hardware.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "common/base/cores.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "worker/agent/allocation.h"
#include "worker/agent/engine_questions.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> SplitAtCommas(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) items.emplace_back(Trim(item));
  return items;
}

// Adds the value of each line "KEY : VALUE" that has this key.
void CollectValues(const fs::path& file, std::string_view key, std::set<std::string>& values) {
  std::ifstream lines(file);
  for (std::string name, value; std::getline(lines >> std::ws, name, ':');) {
    std::getline(lines, value);
    if (Trim(name) == key) values.emplace(Trim(value));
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

// Throws unless the engine can use every GPU that is visible.
Devices UsableDevices(const fs::path& engine, std::string_view way_to_cpu) {
  Devices devices;
  try {
    devices = AskForDevices(engine);
  } catch (const Error& error) {
    throw Error(std::format("{}; check the GPU driver, or {} to train on the CPU", error.what(),
                            way_to_cpu));
  }
  if (devices.problem.empty()) return devices;
  throw BadInput(std::format(
      "this host has a GPU that ablate cannot use: {}\nTo train on the CPU instead, {}.",
      devices.problem, way_to_cpu));
}

}  // namespace

Hardware DetectHardware(const fs::path& engine, std::string_view device,
                        std::string_view way_to_cpu) {
  const std::optional<Allocation> allocation = FindAllocation();
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  // Slurm names the GPUs that it grants, but does not everywhere hide those of other jobs.
  if (device == "cpu" || (allocation && visible == nullptr)) visible = "";
  const bool may_have_gpus = visible == nullptr ? HasGpuDevice() : !NameGpus(visible, 1).empty();
  const Devices devices = may_have_gpus ? UsableDevices(engine, way_to_cpu) : Devices();
  const std::vector<std::string> gpus = NameGpus(visible, devices.gpus);
  if (device == "cuda" && gpus.empty()) {
    throw BadInput(
        "no GPU is usable here; check the driver, CUDA_VISIBLE_DEVICES and that ablate was built "
        "for CUDA");
  }
  int cores = UsableCores();
  if (allocation && allocation->cores) cores = std::min(cores, *allocation->cores);
  return {.cores = cores,
          .gpus = gpus,
          .model = DeviceModel("/", !gpus.empty()),
          .gpu_memory_bytes = devices.memory_bytes};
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
  if (count == 0) count = gpus > 0 ? gpus : hardware.cores;
  return {.count = count,
          .threads = std::max(1, hardware.cores / count),
          .gpus = {hardware.gpus.begin(), hardware.gpus.begin() + std::min(count, gpus)},
          .model = hardware.model};
}

}  // namespace ablate
