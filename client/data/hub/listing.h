#pragma once

#include "client/data/hub/http.h"
#include "client/data/hub/retry.h"
#include "client/data/hub/shelf.h"

namespace ablate::hub {

// Asks the Hub for a source's files, page by page. Throws Error if there are none, or if one has a
// name that is not plain or lacks a digest.
Listing ListSource(const Source& source, Http& http, Retries retries);

Url UrlOfFile(const Source& source, const Listing& listing, const RemoteFile& file,
              const Http& http);

}  // namespace ablate::hub
