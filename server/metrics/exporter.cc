#include "server/metrics/exporter.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <format>
#include <iterator>
#include <optional>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "server/coordinator/coordinator.h"
#include "server/coordinator/log.h"
#include "server/metrics/gauges.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

class Collector final : public prometheus::Collectable {
 public:
  Collector(Coordinator& coordinator, fs::path dir)
      : coordinator_(coordinator), dir_(std::move(dir)) {}

  // Throws nothing, since the web server that calls it is written in C.
  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    try {
      families = GaugesOf(coordinator_.Observe());
    } catch (const std::exception& error) {
      LogFailure(error);  // The rest may tell why.
    }
    std::ranges::move(coordinator_.totals().collectable().Collect(), std::back_inserter(families));
    std::ranges::move(GaugesOfHost(dir_), std::back_inserter(families));
    return families;
  }

 private:
  Coordinator& coordinator_;
  const fs::path dir_;
};

}  // namespace

std::string MetricsAddress(const fs::path& dir) {
  try {
    return ReadJsonFile(dir / kMetricsFile).at(0).at("targets").at(0);
  } catch (const std::exception&) {
    return "";
  }
}

Endpoint ChooseMetricsEndpoint(const std::string& option, const fs::path& dir) {
  return ChooseEndpoint(option, MetricsAddress(dir), "--metrics");
}

std::string MetricsText(Coordinator& coordinator, const fs::path& dir) {
  return prometheus::TextSerializer().Serialize(Collector(coordinator, dir).Collect());
}

struct Exporter::Parts {
  std::shared_ptr<Collector> collector;
  std::optional<prometheus::Exposer> exposer;  // Last, so that its threads end first.
};

Exporter::Exporter(const Endpoint& endpoint, Coordinator& coordinator, const fs::path& dir)
    : parts_(std::make_unique<Parts>(std::make_shared<Collector>(coordinator, dir))) {
  const std::string wanted = std::format("{}:{}", endpoint.bind_host, endpoint.port);
  try {
    // A client that connects and says nothing holds a thread until the timeout.
    parts_->exposer.emplace(std::vector<std::string>{"listening_ports", wanted, "num_threads", "4",
                                                     "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    throw BadInput(
        std::format("--metrics {}: cannot listen there; give a free port, or 0", wanted));
  }
  parts_->exposer->RegisterCollectable(parts_->collector);

  const std::string address =
      std::format("{}:{}", endpoint.public_host, parts_->exposer->GetListeningPorts().at(0));
  const Json group = {{"targets", Json::array({address})}};
  WriteFileAtomically(dir / kMetricsFile, DumpJson(Json::array({group})) + "\n");
  Log(std::format("metrics are at http://{}/metrics", address));
  if (!endpoint.loopback) Log(std::format("warning: {}", kOpenMetricsWarning));
}

Exporter::~Exporter() = default;

}  // namespace ablate::server
