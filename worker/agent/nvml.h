#pragma once

#include <memory>
#include <string>

#include "ablate/v1/monitor_service.pb.h"

namespace ablate {

// NVIDIA's management library. It comes with the driver, so it is loaded at run time.
class Nvml {
 public:
  // Throws Error if the library is missing or does not start.
  Nvml();
  ~Nvml();

  // `name` is an entry of CUDA_VISIBLE_DEVICES: an index, a GPU's UUID or its start, or a MIG
  // device's UUID. What the driver does not tell is left unset.
  v1::Gpu Read(const std::string& name) const;

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace ablate
