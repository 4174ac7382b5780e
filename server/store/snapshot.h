#pragma once

#include <string>
#include <vector>

#include "server/scheduler/model.h"
#include "server/store/sqlite.h"

namespace ablate::server {

// The scheduler's state, as the effects that Store has recorded left it.
Snapshot LoadSnapshot(Database& database);

// As LoadSnapshot reads Run::crashed_on. Empty for none.
std::string CrashesToText(const std::vector<Crash>& crashes);

}  // namespace ablate::server
