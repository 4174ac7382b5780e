#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "server/security/endpoint.h"

namespace ablate::server {

class Coordinator;

// In a coordinator's folder: where its metrics are, as a target file of Prometheus's file_sd.
inline constexpr std::string_view kMetricsFile = "metrics.json";

inline constexpr std::string_view kOpenMetricsWarning =
    "the metrics need no token, and name sweeps and hosts; serve them on a network that you trust";

// HOST:PORT from that file. Empty if it is missing or malformed.
std::string MetricsAddress(const std::filesystem::path& dir);

// Resolves a --metrics option as ChooseEndpoint does, with the port that `dir` had before.
Endpoint ChooseMetricsEndpoint(const std::string& option, const std::filesystem::path& dir);

// All metrics in Prometheus's text format, as a scrape gets them.
std::string MetricsText(Coordinator& coordinator, const std::filesystem::path& dir);

// Serves /metrics over HTTP, on threads of its own, from its construction to its destruction.
class Exporter {
 public:
  // Writes kMetricsFile. `coordinator` outlives this.
  Exporter(const Endpoint& endpoint, Coordinator& coordinator, const std::filesystem::path& dir);
  ~Exporter();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ablate::server
