#pragma once

namespace ablate {

// Makes LibTorch keep the memory of freed CPU tensors for later ones of any size. Steps all ask for
// the same sizes in the same order, so after the first few none causes a page fault.
void InstallReusingAllocator();

}  // namespace ablate
