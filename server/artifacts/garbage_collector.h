#pragma once

#include "common/rpc/garbage.h"
#include "server/coordinator/coordinator.h"
#include "server/coordinator/datasets.h"
#include "server/store/folder.h"

namespace ablate::server {

// Removes what no sweep, attempt or submit needs, while all of those go on. Leaves alone whatever
// ablate did not write, unless it lies in the folder of a run or dataset that goes.
Garbage CollectGarbage(const Folder& folder, Coordinator& coordinator, Datasets& datasets,
                       const GarbageRequest& request);

}  // namespace ablate::server
