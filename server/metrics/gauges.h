#pragma once

#include <prometheus/metric_family.h>

#include <filesystem>
#include <vector>

#include "server/coordinator/overview.h"

// The gauges are made anew for each scrape, so no series outlives its run, sweep or worker.
namespace ablate::server {

std::vector<prometheus::MetricFamily> GaugesOf(const Overview& overview);

// Those that need no coordinator: the version, and the disk of its folder.
std::vector<prometheus::MetricFamily> GaugesOfHost(const std::filesystem::path& dir);

}  // namespace ablate::server
