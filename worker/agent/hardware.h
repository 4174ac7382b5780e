#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// What this process may use: in a Slurm job, no more than the job was granted.
struct Hardware {
  int cores = 1;
  std::vector<std::string> gpus;  // Each as CUDA_VISIBLE_DEVICES would name it.
  std::string model;              // Of the GPUs if there are any, and else of the CPU.
  double gpu_memory_bytes = 0;    // The least of theirs.
};

// Asks `engine` for the GPUs, if the host has some or CUDA_VISIBLE_DEVICES names any. Finds none if
// `device` is cpu. Otherwise throws BadInput if the engine cannot use one that is visible, with
// `way_to_cpu` as one remedy, and also if `device` is cuda and there is none.
Hardware DetectHardware(const std::filesystem::path& engine, std::string_view device = "auto",
                        std::string_view way_to_cpu = "give --device cpu");

// Names the `count` GPUs that CUDA finds under this value of CUDA_VISIBLE_DEVICES (null if unset).
std::vector<std::string> NameGpus(const char* visible_devices, int count);

// The types of this host's GPUs, or of its CPU, as the kernel names them. `root` holds proc/.
std::string DeviceModel(const std::filesystem::path& root, bool of_gpus);

// How a worker divides its hardware.
struct Slots {
  int count = 1;
  int threads = 1;                // A slot's share of the cores.
  std::vector<std::string> gpus;  // The slots take them in turn. None on cores.
  std::string model;

  std::string device() const { return gpus.empty() ? "cpu" : "cuda"; }
};

// `count` 0 is one for each GPU, or else for each core. More slots than GPUs share them.
Slots DivideIntoSlots(const Hardware& hardware, int count);

}  // namespace ablate
