#pragma once

#include <functional>

// CUDA graphs. As on a GPU, a replay repeats the launches and LibTorch's operations on the same
// memory, and nothing that the host did between them.
namespace ablate::emulation {

// Runs a launch, and adds it to any capture that is under way.
void Enqueue(const std::function<void()>& launch);

// As Gpu::Capture. It throws if `work` reads a tensor's values on the host.
std::function<void()> Capture(const std::function<void()>& work);

}  // namespace ablate::emulation
