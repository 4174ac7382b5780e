#include "client/doctor/group_probe.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <map>
#include <random>
#include <thread>

#include "client/access/local_service.h"
#include "client/commands/submit.h"
#include "client/render/note.h"
#include "client/render/progress.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/sweep/plan.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/core/mig.h"
#include "worker/agent/engine_command.h"
#include "worker/agent/hardware.h"

namespace ablate::doctor {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kLookInterval{100};

class ProbeFolder {
 public:
  ProbeFolder() {
    std::string name = fs::temp_directory_path() / "ablate-doctor-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) ThrowSystemError("create", name);
    path_ = name;
  }
  ProbeFolder(const ProbeFolder&) = delete;
  ProbeFolder& operator=(const ProbeFolder&) = delete;
  ~ProbeFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

struct ProbeGang {
  std::string subject;
  std::string device = "auto";
  int64_t ranks = 0;
  int64_t threads = 0;  // 0 for one slot's.
};

// Its seed is new each time, or else the stored result would be reused.
sweep::SweepPlan PlanProbe(const ProbeGang& gang, const fs::path& dir) {
  std::string text;
  for (int number = 0; number < 4000; ++number) text += std::format("{} ", number * number);
  WriteFileAtomically(dir / "squares.txt", text);
  WriteFileAtomically(dir / "probe.yaml",
                      std::format(R"(name: ablate-doctor-{0}
variants: [standard]
seeds: [{0}]
priority: -1000000
model: {{hidden: 16, ffn: 16, layers: 1, heads: 1, context: 4}}
data: {{text: squares.txt, tokenizer: {{train_bpe: 300}}}}
train: {{steps: 2, batch: {1}, lr: 1e-3, warmup: 0}}
resources: {{ranks: {1}, device: {2}}}
)",
                                  std::random_device()() >> 1, gang.ranks, gang.device));
  const auto unchecked = [](const std::vector<sweep::Trial>& trials) {
    return std::vector<int64_t>(trials.size());
  };
  sweep::SweepPlan plan =
      sweep::PlanSweep(dir / "probe.yaml", {}, [](std::string_view) {}, unchecked);
  plan.submission.runs.at(0).execution.threads = static_cast<int>(gang.threads);
  return plan;
}

// Judges the first attempt that ends by itself, so that a fault does not wait for its retries.
Finding AwaitProbe(Connection& connection, const std::string& sweep, const ProbeGang& gang,
                   std::chrono::seconds patience, StopSignals& signals) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  Finding finding = {"group", gang.subject, Health::kProblem};
  const std::string remedy =
      "ranks must reach each other on any TCP port, at the address from which they reach the "
      "coordinator; for NCCL, start the workers with NCCL_DEBUG=INFO and try NCCL_SOCKET_IFNAME";
  for (;; std::this_thread::sleep_for(kLookInterval)) {
    const Table ended = connection.Query(R"(
        SELECT outcome, message, device, hosts FROM attempts
        WHERE run IN (SELECT run FROM runs WHERE sweep = ?1) AND outcome != 'interrupted' ORDER BY attempt)",
                                         {sweep});
    if (!ended.rows.empty()) {
      const std::vector<Value>& attempt = ended.rows[0];
      const std::string who =
          std::format("{} of {} on {}", Counted(gang.ranks, "rank"),
                      TextOf(attempt[2]) == "cuda" ? "NCCL" : "Gloo", TextOf(attempt[3]));
      if (TextOf(attempt[0]) == "succeeded") {
        return {"group", gang.subject, Health::kOk, who + " trained together"};
      }
      finding.text = std::format("{} failed: {}", who, TextOf(attempt[1]));
      finding.remedy = remedy;
      return finding;
    }
    if (signals.Check() != StopRequest::kNone) {
      return {"group", gang.subject, Health::kSkipped, "interrupted", "run this again"};
    }
    if (std::chrono::steady_clock::now() < deadline) continue;
    const v1::RunStatus run = GetStatus(connection, sweep, 1).sweeps().at(0).runs().at(0);
    if (run.state() == "running") {
      finding.text = std::format("{} did not finish two steps in {}", Counted(gang.ranks, "rank"),
                                 DurationLabel(patience));
      finding.remedy = remedy;
      return finding;
    }
    return {"group", gang.subject, Health::kSkipped, "the gang did not start: " + run.reason(),
            "try a longer --timeout, or fewer --ranks"};
  }
}

Finding RunProbe(Connection& connection, const sweep::SweepPlan& plan, const ProbeGang& gang,
                 std::chrono::seconds patience, StopSignals& signals) {
  const std::string& sweep = plan.submission.name;
  SubmitPlan(connection, plan);
  Note(std::format("Trying a gang of {}.", Counted(gang.ranks, "rank")));
  v1::RemoveRequest removal;
  removal.set_sweep(sweep);
  Finding finding;
  try {
    finding = AwaitProbe(connection, sweep, gang, patience, signals);
  } catch (const Error&) {
    connection.Ask<v1::RemoveResponse>(removal);
    throw;
  }
  connection.Ask<v1::RemoveResponse>(removal);
  return finding;
}

// A gang that needs all these workers: a rank for each GPU, or for each worker's cores.
ProbeGang GangOver(const std::vector<v1::WorkerStatus>& workers) {
  const v1::WorkerStatus& first = workers.front();
  ProbeGang gang = {.subject = first.device_model(), .device = first.device()};
  for (const v1::WorkerStatus& worker : workers) {
    gang.ranks += first.device() == "cuda" ? std::ssize(worker.gpus()) : 1;
    if (first.device() == "cpu") {
      gang.threads = std::max(gang.threads, int64_t{worker.slots()} * worker.threads_per_slot());
    }
  }
  if (workers.size() == 1 && first.device() == "cpu") {
    gang.ranks = std::min<int64_t>(first.slots(), 2);
    gang.threads = 0;
  }
  return gang;
}

}  // namespace

Findings ProbeWorkers(Connection& connection, const v1::ListWorkersResponse& fleet, int ranks,
                      std::chrono::seconds patience) {
  std::map<std::string, std::map<std::string, std::vector<v1::WorkerStatus>>>
      idle;  // Device, model.
  for (const v1::WorkerStatus& worker : fleet.workers()) {
    const bool takes_gangs =
        worker.reason().empty() && !HasMigSlices({worker.gpus().begin(), worker.gpus().end()});
    if (worker.state() == "ready" && worker.slots() > 0 && worker.busy_slots() == 0 &&
        takes_gangs) {
      idle[worker.device()][worker.device_model()].push_back(worker);
    }
  }
  std::vector<ProbeGang> gangs;
  for (const auto& [device, models] : idle) {
    // A sweep cannot name a model, so only the one with the most room is sure to get the gang.
    ProbeGang widest;
    for (const auto& [model, alike] : models) {
      if (ProbeGang gang = GangOver(alike); gang.ranks > widest.ranks) widest = std::move(gang);
    }
    if (widest.ranks > 1) gangs.push_back(widest);
  }
  if (ranks > 0) gangs = {{.subject = "workers", .ranks = ranks}};
  if (gangs.empty()) {
    return {{"group", "workers", Health::kSkipped, "the idle workers have no room for two ranks",
             "--ranks N waits for room, and under Slurm asks for it"}};
  }
  Findings findings;
  for (const ProbeGang& gang : gangs) {
    const ProbeFolder folder;
    const sweep::SweepPlan plan = PlanProbe(gang, folder.path());
    StopSignals signals;
    findings.push_back(RunProbe(connection, plan, gang, patience, signals));
  }
  return findings;
}

Finding ProbeThisHost(int ranks, std::chrono::seconds patience) {
  const Hardware hardware = DetectHardware(FindEngine());
  const auto gpus = HasMigSlices(hardware.gpus) ? 0 : std::ssize(hardware.gpus);
  const int64_t usual = gpus > 1 ? gpus : 2;
  const ProbeGang gang = {.subject = "this host",
                          .device = gpus > 1 ? "cuda" : "cpu",
                          .ranks = ranks > 0 ? ranks : usual,
                          .threads = 1};
  const ProbeFolder folder;
  const sweep::SweepPlan plan = PlanProbe(gang, folder.path());
  const LocalWorker worker = FitLocalWorker(plan.submission, static_cast<int>(gang.ranks));
  StopSignals signals;
  LocalService service(folder.path() / "runs", plan.submission.name, "");
  Connection connection(service.connect_file());
  service.StartWorker(worker);
  const Finding finding = RunProbe(connection, plan, gang, patience, signals);
  service.Stop(signals);
  return finding;
}

}  // namespace ablate::doctor
