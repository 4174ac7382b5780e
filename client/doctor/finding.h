#pragma once

#include <string>
#include <vector>

namespace ablate::doctor {

enum class Health {
  kOk,
  kSkipped,  // It could not be checked now. The remedy says how it can be.
  kWarning,  // Runs work, though not as well as they could.
  kProblem,
};

struct Finding {
  std::string check;    // devices, kernels, storage, connection, workers, clocks or group.
  std::string subject;  // Such as a worker's name or a path.
  Health health = Health::kOk;
  std::string text;
  std::string remedy;  // Empty if all is well.
};

using Findings = std::vector<Finding>;

}  // namespace ablate::doctor
