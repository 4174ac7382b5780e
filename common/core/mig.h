#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace ablate {

// Whether any of these entries of CUDA_VISIBLE_DEVICES is a slice of a card. Such GPUs take no
// gangs, because NCCL takes two slices of one card for the same GPU, and refuses them.
inline bool HasMigSlices(const std::vector<std::string>& gpus) {
  return std::ranges::any_of(gpus, [](const std::string& gpu) { return gpu.starts_with("MIG-"); });
}

}  // namespace ablate
