#pragma once

#include <string>

#include "client/access/source.h"
#include "client/render/format.h"

namespace ablate {

struct QueryOptions {
  std::string sql;
  Source source;
  Format format = Format::kTable;
};

void QueryCommand(const QueryOptions& options);

}  // namespace ablate
