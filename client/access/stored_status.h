#pragma once

#include "client/access/connection.h"
#include "client/access/source.h"
#include "client/render/service_status.h"

namespace ablate {

// What GetStatus would answer, as far as the views know it: without workers, speeds or losses.
ServiceStatus StoredStatus(const Reader& read, const StatusRequest& request);

}  // namespace ablate
