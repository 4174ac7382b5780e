#include "worker/engine/gpu/shortcuts.h"

#include <torch/version.h>

#include <format>
#include <fstream>
#include <future>
#include <iostream>
#include <thread>

#include "common/base/checksum.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "worker/engine/gpu/proof.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/failure.h"
#include "worker/engine/runtime/gpu.h"

namespace ablate {
namespace {

// All that a passed check speaks for.
std::string ProofClaim(const ModelConfig& model, int64_t micro_batch, at::ScalarType dtype) {
  return std::format("{}, {}, {}, micro-batch {}, LibTorch {}, engine {:016x}\n",
                     OpenedGpu()->Describe(), c10::toString(dtype), ProvenWidths(model),
                     micro_batch, TORCH_VERSION, Checksum(MappedFile("/proc/self/exe").bytes()));
}

}  // namespace

bool Shortcuts::Allows(Shortcut shortcut) const {
  const bool wanted = shortcut == Shortcut::kReplay ? settings_.replay
                                                    : settings_.kernels != KernelChoice::kPortable;
  return OpenedGpu() != nullptr && wanted && !settings_.failures.contains(shortcut);
}

void Shortcuts::Prove(Shortcut shortcut, const std::function<void()>& check) const {
  const bool of_kernels = shortcut == Shortcut::kTunedKernels;
  if (!Allows(shortcut) || (of_kernels && settings_.kernels == KernelChoice::kTuned))
    return check();

  const std::string lead = std::format(
      "{} on the {}, so the run trains {}: ",
      of_kernels ? "the tuned kernels failed their check" : "graph replay failed its check",
      OpenedGpu()->Describe(), of_kernels ? "with the portable ones" : "without it");
  std::jthread watch;
  std::promise<void> ended;  // After `watch`, so that it wakes that thread before the join.
  watch = std::jthread([&, end = ended.get_future()] {
    if (end.wait_for(settings_.patience) == std::future_status::timeout)
      settings_.start_again_without(shortcut, lead + "it hung");
  });
  try {
    check();
  } catch (const std::exception& error) {
    const Outcome outcome = OutcomeOf(error);
    if (outcome == Outcome::kRefused || (outcome == Outcome::kOutOfMemory && of_kernels)) throw;
    // LibTorch adds lines of advice on debugging.
    const std::string message = MessageOf(error);
    settings_.start_again_without(shortcut, lead + message.substr(0, message.find('\n')));
  }
}

KernelChoice Shortcuts::ChooseKernels(const ModelConfig& model, int64_t micro_batch,
                                      at::ScalarType dtype) const {
  const Gpu* gpu = OpenedGpu();
  if (gpu == nullptr) return settings_.kernels;
  if (!Allows(Shortcut::kTunedKernels)) return KernelChoice::kPortable;

  const std::string claim = ProofClaim(model, micro_batch, dtype);
  const std::filesystem::path proof = settings_.proofs / std::format("{:016x}", Checksum(claim));
  std::error_code unusable;  // Such a folder only costs the check's time again.
  if (!settings_.proofs.empty() && exists(proof, unusable)) return KernelChoice::kTuned;

  const auto start = std::chrono::steady_clock::now();
  Prove(Shortcut::kTunedKernels,
        [&] { ProveKernels(*gpu->MakeTunedKernels(dtype), model, micro_batch); });
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cerr << std::format("the tuned kernels passed their check in {:.1f} s\n", time.count());
  gpu->ReleaseSpareMemory();
  gpu->ForgetPeakMemory();
  if (!settings_.proofs.empty()) {
    create_directories(settings_.proofs, unusable);
    std::ofstream(proof) << claim;
  }
  return KernelChoice::kTuned;
}

std::string Shortcuts::Fallback() const {
  std::string text;
  for (const auto& [shortcut, why] : settings_.failures) text += (text.empty() ? "" : "; ") + why;
  return text;
}

}  // namespace ablate
