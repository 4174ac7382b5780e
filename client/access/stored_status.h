#pragma once

#include <string>

#include "ablate/v1/sweep_service.pb.h"
#include "client/access/source.h"

namespace ablate {

// What GetStatus would answer, as far as the views know it: without workers, speeds or losses.
v1::GetStatusResponse StoredStatus(const Reader& read, const std::string& sweep, int max_runs);

}  // namespace ablate
