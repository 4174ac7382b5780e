#include "client/doctor/fleet.h"

#include <format>

#include "ablate/version.h"
#include "client/doctor/host.h"
#include "client/render/progress.h"
#include "client/render/text.h"

namespace ablate::doctor {
namespace {

using std::chrono::milliseconds;

// Leases use each host's own monotonic clock, so a wrong wall clock spoils only logs and metrics.
constexpr milliseconds kClockTolerance{5'000};
// A worker polls three times a lease, which is 30 s by default.
constexpr milliseconds kLongSilence{20'000};

void AddIfClockIsOff(const std::string& subject, milliseconds ahead, milliseconds uncertainty,
                     Findings& findings) {
  if (std::chrono::abs(ahead) <= kClockTolerance + uncertainty) return;
  findings.push_back({"clocks", subject, Health::kWarning,
                      std::format("{} {} the coordinator's", DurationLabel(std::chrono::abs(ahead)),
                                  ahead.count() > 0 ? "ahead of" : "behind"),
                      "turn on time synchronisation on both, as with `timedatectl set-ntp true`"});
}

Findings CheckClocks(const v1::ListWorkersResponse& fleet, milliseconds asked_at,
                     milliseconds round_trip) {
  Findings findings;
  AddIfClockIsOff("this host", asked_at + round_trip / 2 - milliseconds(fleet.clock_ms()),
                  round_trip, findings);
  for (const v1::WorkerStatus& worker : fleet.workers()) {
    AddIfClockIsOff(worker.name(), milliseconds(worker.clock_ahead_ms()), milliseconds(0),
                    findings);
  }
  if (findings.empty()) {
    findings.push_back({"clocks", "all hosts", Health::kOk,
                        "within " + DurationLabel(kClockTolerance) + " of the coordinator's"});
  }
  return findings;
}

Findings CheckDisks(const v1::ListWorkersResponse& fleet) {
  Findings findings = {CheckFreeSpace("coordinator", fleet.free_bytes())};
  const v1::WorkerStatus* fullest = nullptr;
  for (const v1::WorkerStatus& worker : fleet.workers()) {
    if (worker.slots() == 0) continue;  // It has not called since the coordinator's restart.
    if (Finding disk = CheckFreeSpace(worker.name(), worker.free_bytes());
        disk.health != Health::kOk) {
      findings.push_back(std::move(disk));
    } else if (fullest == nullptr || worker.free_bytes() < fullest->free_bytes()) {
      fullest = &worker;
    }
  }
  if (fullest != nullptr && findings.size() == 1) {
    findings.push_back(CheckFreeSpace("workers", fullest->free_bytes()));
    findings.back().text += " on the fullest";
  }
  return findings;
}

Findings CheckWorkers(const v1::ListWorkersResponse& fleet) {
  Findings findings;
  int64_t ready = 0;
  int64_t slots = 0;
  for (const v1::WorkerStatus& worker : fleet.workers()) {
    const auto add = [&](Health health, std::string text, std::string remedy) {
      findings.push_back({"workers", worker.name(), health, std::move(text), std::move(remedy)});
    };
    if (!worker.reason().empty()) {
      add(Health::kProblem, worker.reason(),
          "run `ablate doctor` on its host, and then `ablate drain --undo` for it");
    } else if (worker.state() != "ready") {
      add(Health::kWarning, worker.state() + ", so it takes no runs",
          "`ablate drain --undo` puts it back");
    } else if (const milliseconds silent(worker.silent_ms()); silent > kLongSilence) {
      add(Health::kWarning, "silent for " + DurationLabel(silent),
          "check its host, its log and its route to the coordinator");
    } else {
      ++ready;
      slots += worker.slots();
    }
    if (!worker.version().empty() && worker.version() != fleet.version()) {
      add(Health::kWarning,
          std::format("has ablate {}, and the coordinator {}", worker.version(), fleet.version()),
          "install one version on both");
    }
  }
  if (ready > 0) {
    findings.push_back({"workers", "ready", Health::kOk,
                        Counted(ready, "worker") + " with " + Counted(slots, "slot")});
  } else {
    findings.push_back({"workers", "ready", Health::kWarning, "none is taking runs",
                        "`ablate worker` starts one; under Slurm they come when runs wait"});
  }
  return findings;
}

}  // namespace

Findings CheckFleet(const v1::ListWorkersResponse& fleet, milliseconds asked_at,
                    milliseconds round_trip) {
  Findings findings;
  if (fleet.version() != ProductVersion()) {
    findings.push_back(
        {"connection", "coordinator", Health::kWarning,
         std::format("has ablate {}, and this host {}", fleet.version(), ProductVersion()),
         "install one version on both"});
  }
  for (const std::string& wait : fleet.provisioning_waits()) {
    findings.push_back({"workers", "coordinator", Health::kWarning, wait,
                        "wait; `squeue --start` says for how long"});
  }
  for (const std::string& problem : fleet.provisioning_problems()) {
    findings.push_back({"workers", "coordinator", Health::kProblem, problem,
                        "mend that; the coordinator's log has more"});
  }
  for (const Findings& more :
       {CheckWorkers(fleet), CheckDisks(fleet), CheckClocks(fleet, asked_at, round_trip)}) {
    findings.insert(findings.end(), more.begin(), more.end());
  }
  return findings;
}

}  // namespace ablate::doctor
