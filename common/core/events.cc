#include "ablate/events.h"

#include <algorithm>
#include <array>
#include <format>

#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {
namespace {

// In the order of Outcome.
constexpr std::array<std::string_view, 7> kOutcomeNames = {
    "succeeded", "diverged", "interrupted", "out_of_memory", "refused", "crashed", "peer_lost"};

Outcome OutcomeNamed(const std::string& name) {
  const auto* found = std::ranges::find(kOutcomeNames, name);
  if (found == kOutcomeNames.end()) throw Error("unknown outcome " + name);
  return static_cast<Outcome>(found - kOutcomeNames.begin());
}

Json MetricsToJson(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, value] : metrics) json[name] = NumberToJson(value);
  return json;
}

Metrics MetricsFromJson(const Json& json) {
  Metrics metrics;
  for (const auto& [name, value] : json.items()) metrics[name] = NumberFromJson(value);
  return metrics;
}

Json ToJson(const Rendezvous& event) { return {{"event", "rendezvous"}, {"port", event.port}}; }

Json ToJson(const Started& event) {
  return {{"event", "started"},        {"step", event.step},
          {"kernels", event.kernels},  {"device", event.device},
          {"threads", event.threads},  {"micro_batch", event.micro_batch},
          {"version", event.version},  {"libtorch", event.libtorch},
          {"replay", event.replay},    {"fallback", event.fallback},
          {"packages", event.packages}};
}

Json ToJson(const Progress& event) {
  return {{"event", "progress"}, {"step", event.step}, {"metrics", MetricsToJson(event.metrics)}};
}

Json ToJson(const Checkpointed& event) { return {{"event", "checkpointed"}, {"step", event.step}}; }

Json ToJson(const Evaluated& event) {
  Json indicators = Json::array();
  for (const auto& [layer, mixer, name, value] : event.measurements.indicators) {
    indicators.push_back(Json::array({layer, mixer, name, NumberToJson(value)}));
  }
  return {{"event", "evaluated"},
          {"evaluation", event.evaluation},
          {"metrics", MetricsToJson(event.measurements.metrics)},
          {"indicators", std::move(indicators)}};
}

Evaluated EvaluatedFromJson(const Json& json) {
  Evaluated event{json.at("evaluation"), {MetricsFromJson(json.at("metrics"))}};
  for (const Json& row : json.at("indicators")) {
    event.measurements.indicators.push_back(
        {row.at(0), row.at(1), row.at(2), NumberFromJson(row.at(3))});
  }
  return event;
}

Json ToJson(const Finished& event) {
  return {{"event", "finished"},          {"outcome", OutcomeName(event.outcome)},
          {"step", event.step},           {"metrics", MetricsToJson(event.metrics)},
          {"model_dir", event.model_dir}, {"message", event.message}};
}

Event FromJson(const Json& json) {
  const std::string kind = json.at("event");
  if (kind == "rendezvous") return Rendezvous{json.at("port")};
  if (kind == "evaluated") return EvaluatedFromJson(json);
  const int64_t step = json.at("step");
  if (kind == "started") {
    return Started{step,
                   json.at("kernels"),
                   json.at("device"),
                   json.at("threads"),
                   json.at("micro_batch"),
                   json.at("version"),
                   json.at("libtorch"),
                   json.at("replay"),
                   json.at("fallback"),
                   json.at("packages")};
  }
  if (kind == "progress") return Progress{step, MetricsFromJson(json.at("metrics"))};
  if (kind == "checkpointed") return Checkpointed{step};
  if (kind == "finished") {
    return Finished{OutcomeNamed(json.at("outcome")), step, MetricsFromJson(json.at("metrics")),
                    json.at("model_dir"), json.at("message")};
  }
  throw Error("unknown event " + kind);
}

}  // namespace

std::string_view OutcomeName(Outcome outcome) {
  return kOutcomeNames.at(static_cast<size_t>(outcome));
}

std::string Serialize(const Event& event) {
  return DumpJson(std::visit([](const auto& kind) { return ToJson(kind); }, event));
}

Event ParseEvent(std::string_view line) {
  try {
    return FromJson(ParseJson(line, "event"));
  } catch (const std::exception& error) {
    throw Error(std::format("the engine wrote a line that is no event: {}", error.what()));
  }
}

}  // namespace ablate
