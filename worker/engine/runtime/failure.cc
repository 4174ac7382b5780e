#include "worker/engine/runtime/failure.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <array>
#include <new>
#include <string_view>

namespace ablate {
namespace {

// Only LibTorch's allocator has a class for it, and even that is lost on the way through Python.
bool SaysOutOfMemory(std::string_view message) {
  constexpr auto kPhrases = std::to_array<std::string_view>({
      "CUDA out of memory",
      "error: out of memory",  // CUDA's runtime and its driver.
      "_ALLOC_FAILED",         // cuBLAS, cuDNN and cuSOLVER.
      "_ALLOCATION_FAILED",    // cuDNN 9.
      "'out of memory'",       // NCCL, in these three ways.
      "Cuda failure 2 ",
      "Failed to CUDA calloc",
      "DefaultCPUAllocator: can't allocate memory",
  });
  return std::ranges::any_of(
      kPhrases, [&](std::string_view phrase) { return message.find(phrase) != message.npos; });
}

}  // namespace

std::string MessageOf(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error)) return "out of memory";
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return torch_error ? torch_error->what_without_backtrace() : error.what();
}

Outcome OutcomeOf(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) ||
      dynamic_cast<const c10::OutOfMemoryError*>(&error) || SaysOutOfMemory(MessageOf(error))) {
    return Outcome::kOutOfMemory;
  }
  if (dynamic_cast<const BadInput*>(&error)) return Outcome::kRefused;
  return dynamic_cast<const PeerLost*>(&error) ? Outcome::kPeerLost : Outcome::kCrashed;
}

}  // namespace ablate
