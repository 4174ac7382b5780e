#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "ablate/run_spec.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// What makes training on a GPU fast, and may fail on a model of GPU that it has never met.
enum class Shortcut { kTunedKernels, kReplay };

// Takes a shortcut only once it has passed its check. A failed launch can leave CUDA unusable for
// the rest of a process, so the way on after any failure is to start again without that shortcut.
class Shortcuts {
 public:
  struct Settings {
    KernelChoice kernels = KernelChoice::kBest;  // With kTuned, their failure is an error.
    bool replay = true;
    // Why each failed before this process started again.
    std::map<Shortcut, std::string> failures;
    // Where passed checks of the kernels are remembered. If it is empty, they are not.
    std::filesystem::path proofs;
    std::chrono::milliseconds patience;  // A check that takes longer has failed.
    // Does not return. Any thread may call it.
    std::function<void(Shortcut, const std::string& why)> start_again_without;
  };

  explicit Shortcuts(Settings settings) : settings_(std::move(settings)) {}

  // Never without an opened GPU.
  bool Allows(Shortcut shortcut) const;

  // Returns only if `check` does. Bad input is no fault of a shortcut's, and is thrown on, as is a
  // lack of memory that plain passes would have too.
  void Prove(Shortcut shortcut, const std::function<void()>& check) const;

  // The kernels to train this model with, after their check where they need one.
  KernelChoice ChooseKernels(const ModelConfig& model, int64_t micro_batch,
                             at::ScalarType dtype) const;

  // Why this process does without any that failed.
  std::string Fallback() const;

 private:
  Settings settings_;
};

}  // namespace ablate
