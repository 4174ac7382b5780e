#include "client/sweep/probe_section.h"

#include <cstdint>
#include <format>
#include <string>
#include <string_view>

#include "ablate/probes.h"
#include "client/sweep/grid.h"

namespace ablate::sweep {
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
  const int64_t answers = required(kind.answers_key);
  required("data.vocabulary");
  return Probe{std::string(kind.name), answers};
}

void RequireProbeFits(const Settings& settings, const RunSpec& spec) {
  if (!spec.probe) return;
  settings.Find(ProbeNamed(spec.probe->name).answers_key)->where.Blame([&] {
    Validate(*spec.probe, spec.model);
  });
}

void RequireSameProbeLength(const Draft& draft, const Draft& baseline) {
  const Setting* cause = draft.settings.Find("data.probe");
  if (cause == nullptr || draft.shape.context == baseline.shape.context) return;
  for (const std::string_view key : {"model.init_from", "model.context"}) {
    if (const Setting* setting = draft.settings.Find(key)) cause = setting;
  }
  cause->where.Fail(
      "model.context is the length of a probe's examples, so arms that differ in it would take "
      "different tests; give all arms one, or put it under grid");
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
  if (name && sweep.eval && !sweep.eval->tasks.empty()) {
    sweep.eval->tasks.front().where.Fail(
        "eval.tasks does not go with data.probe, whose models know no text; remove it, and they "
        "are judged by the probe's accuracy");
  }
  return name.value_or("");
}

}  // namespace ablate::sweep
