#pragma once

#include <chrono>
#include <filesystem>
#include <string>

// What the engine knows of this host's GPUs. Each call starts one, which takes seconds, and throws
// Error with the engine's own words if it gives no answer.
namespace ablate {

struct Devices {
  int gpus = 0;             // Those that it can use.
  double memory_bytes = 0;  // The least of theirs; 0 without any.
  std::string problem;      // Why it cannot use a GPU that is visible, and what to do; or empty.
};

Devices AskForDevices(const std::filesystem::path& engine);

// What a run would train with, after the engine has checked its kernels and graph replay.
struct KernelProof {
  std::string kernels;  // "tuned" or "portable".
  bool replay = false;
  std::string fallback;  // Why it does without either; or empty.
};

// `gpu` is an entry of CUDA_VISIBLE_DEVICES.
KernelProof AskForProof(const std::filesystem::path& engine, const std::string& gpu,
                        const std::string& precision, std::chrono::seconds patience);

}  // namespace ablate
