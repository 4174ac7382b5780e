#pragma once

#include <string>
#include <vector>

#include "common/study/submission.h"
#include "server/store/definition.h"
#include "server/store/sqlite.h"

namespace ablate::server {

// Adds to the sweep's origins and replaces its files, before the sweep is defined as `runs` and
// `design`. Throws BadInput, with nothing written, if that would drop runs of a sweep that has
// another origin too.
void RecordOrigin(Database& database, const std::string& sweep, const Origin& origin,
                  const std::vector<RunDefinition>& runs, const Design& design);

}  // namespace ablate::server
