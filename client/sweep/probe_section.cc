#include "client/sweep/probe_section.h"

#include <cstdint>
#include <format>
#include <string>
#include <string_view>

#include "ablate/probes.h"
#include "client/sweep/cells.h"
#include "client/sweep/grid.h"

namespace ablate::sweep {
namespace {

void RefuseBesideProbe(const SweepFile& sweep) {
  if (sweep.eval && !sweep.eval->tasks.empty()) {
    sweep.eval->tasks.front().where.Fail(
        "eval.tasks does not go with data.probe, whose models know no text; remove it, and they "
        "are judged by the probe's accuracy");
  }
  const auto refuse_length = [](const Setting& setting) {
    if (setting.key != "model.context") return;
    setting.where.Fail(
        "model.context is the length of a probe's examples, so arms that differ in it would take "
        "different tests; put it under grid");
  };
  if (sweep.tune) refuse_length(sweep.tune->values.front());
  for (const Arm& arm : sweep.arms) {
    for (const Setting& setting : arm.settings) refuse_length(setting);
  }
}

}  // namespace

std::optional<Probe> ResolveProbe(const Settings& settings) {
  const Setting* name = settings.Find("data.probe");
  if (name == nullptr) return std::nullopt;
  const ProbeKind& kind = ProbeNamed(name->value.get<std::string>());
  const auto required = [&](std::string_view key) {
    if (settings.Find(key) == nullptr) {
      name->where.Fail(
          std::format("{} is missing; write data: {{probe: {}, {}: 4, vocabulary: 64}}", key,
                      kind.name, kind.answers_key.substr(kind.answers_key.find('.') + 1)));
    }
    return *settings.Get<int64_t>(key);
  };
  Probe probe{std::string(kind.name), required(kind.answers_key)};
  ModelConfig sizes;
  sizes.context = settings.Get<int64_t>("model.context").value_or(sizes.context);
  sizes.vocabulary = required("data.vocabulary");
  settings.Find(kind.answers_key)->where.Blame([&] { Validate(probe, sizes); });
  return probe;
}

std::string ProbeOfSweep(const SweepFile& sweep) {
  const Axes axes = AxesOf(sweep.grid);
  const Settings first = SettingsAt(sweep, PointAt(axes, 0));
  const std::optional<std::string> name = first.Get<std::string>("data.probe");
  for (int64_t index = 1; index < CountPoints(axes, kMaxRunsInSweep); ++index) {
    const Settings other = SettingsAt(sweep, PointAt(axes, index));
    const Setting* probe = other.Find("data.probe");
    if (other.Get<std::string>("data.probe") == name) continue;
    (probe != nullptr ? probe : first.Find("data.probe"))
        ->where.Fail(
            "a sweep trains on text or on one probe, since each has its own metric; give each a "
            "sweep of its own");
  }
  if (name) RefuseBesideProbe(sweep);
  return name.value_or("");
}

}  // namespace ablate::sweep
