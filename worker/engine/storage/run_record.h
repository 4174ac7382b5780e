#pragma once

#include <optional>
#include <vector>

#include "ablate/events.h"
#include "ablate/run_spec.h"

// What a finished run leaves in its folder. If its worker dies before the coordinator has heard the
// result, the next attempt reports this and trains nothing.
namespace ablate {

struct RunRecord {
  std::vector<Progress> curves;
  Finished finished;
};

void WriteRunRecord(const AttemptSpec& spec, const RunRecord& record);

// Nothing if there is none, if it is damaged or of another run, or if its model is gone or damaged.
// Throws BadInput for one of a newer format.
std::optional<RunRecord> ReadRunRecord(const AttemptSpec& spec);

}  // namespace ablate
