#include "server/metrics/gauges.h"

#include <array>
#include <deque>
#include <iterator>
#include <utility>

#include "ablate/version.h"
#include "common/rpc/status.h"
#include "server/store/folder.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

// More than any name that tells series apart may have, so only descriptions are shortened.
constexpr size_t kMaxLabelBytes = 256;

constexpr std::array kStates = {RunState::kQueued,    RunState::kRunning,  RunState::kPaused,
                                RunState::kSucceeded, RunState::kDiverged, RunState::kFailed,
                                RunState::kCancelled};
constexpr std::array kWorkerStates = {WorkerState::kReady, WorkerState::kDraining,
                                      WorkerState::kDrained, WorkerState::kSetAside};

class Gauge {
 public:
  explicit Gauge(prometheus::MetricFamily& family) : family_(family) {}

  // The library escapes label values, but takes them to be UTF-8.
  void Set(Labels labels, auto value) const {
    for (auto& label : labels) label.value = Abridged(label.value, kMaxLabelBytes);
    family_.metric.push_back({.label = std::move(labels), .gauge = {static_cast<double>(value)}});
  }

  template <typename Number>
  void Set(Labels labels, std::optional<Number> value) const {
    if (value) Set(std::move(labels), *value);
  }

 private:
  prometheus::MetricFamily& family_;
};

class Page {
 public:
  Gauge Add(const char* name, const char* help) {
    return Gauge(families_.emplace_back(name, help, prometheus::MetricType::Gauge));
  }

  std::vector<prometheus::MetricFamily> Take() {
    std::erase_if(families_, [](const auto& family) { return family.metric.empty(); });
    return {std::move_iterator(families_.begin()), std::move_iterator(families_.end())};
  }

 private:
  std::deque<prometheus::MetricFamily> families_;
};

int64_t CountOf(const std::map<RunState, int64_t>& counts, RunState state) {
  const auto found = counts.find(state);
  return found == counts.end() ? 0 : found->second;
}

void AddQueue(Page& page, const Overview& overview) {
  const Gauge runs = page.Add("ablate_runs", "Runs that the coordinator knows, by state.");
  for (const RunState state : kStates) {
    runs.Set({{"state", std::string(StateName(state))}}, CountOf(overview.runs_by_state, state));
  }
  page.Add("ablate_queue_depth", "Runs that are queued.")
      .Set({}, CountOf(overview.runs_by_state, RunState::kQueued));
  page.Add("ablate_queue_longest_wait_seconds", "How long the oldest queued run has waited.")
      .Set({}, overview.longest_wait.count());
  page.Add("ablate_database_writable", "0 from a failed write until the next that succeeds.")
      .Set({}, overview.write_failure.empty());
}

void AddSweeps(Page& page, const Overview& overview) {
  const Gauge runs = page.Add("ablate_sweep_runs", "Runs of an unfinished sweep, by state.");
  const Gauge done =
      page.Add("ablate_sweep_done_steps", "Steps that it has done; an ended run counts in full.");
  const Gauge target = page.Add("ablate_sweep_target_steps", "Steps of all its runs.");
  for (const UnfinishedSweep& unfinished : overview.sweeps) {
    const v1::SweepStatus& sweep = unfinished.summary;
    for (const RunState state : kStates) {
      runs.Set({{"sweep", sweep.name()}, {"state", std::string(StateName(state))}},
               RunsIn(sweep, StateName(state)));
    }
    done.Set({{"sweep", sweep.name()}}, sweep.steps_done());
    target.Set({{"sweep", sweep.name()}}, sweep.steps_total());
  }
}

void AddRuns(Page& page, const Overview& overview) {
  const Gauge info = page.Add("ablate_run_info", "1 for each sweep that has a live run.");
  const Gauge attempt = page.Add("ablate_run_attempt", "The number of a live run's attempt.");
  const Gauge step = page.Add("ablate_run_step", "The step that it has reached.");
  const Gauge target = page.Add("ablate_run_target_steps", "The steps that it is to train for.");
  const Gauge loss = page.Add("ablate_run_train_loss", "Its latest step's loss, in nats a token.");
  const Gauge validation =
      page.Add("ablate_run_val_loss", "Its latest validation loss, in nats a token.");
  const Gauge norm = page.Add("ablate_run_gradient_norm", "Its latest step's gradient norm.");
  const Gauge rate = page.Add("ablate_run_learning_rate", "Its latest step's learning rate.");
  const Gauge speed = page.Add("ablate_run_tokens_per_second", "Its latest steps' throughput.");
  const Gauge progress =
      page.Add("ablate_run_progress_age_seconds",
               "Time since its last step, validation or checkpoint, or else its start.");
  const Gauge checkpoint = page.Add("ablate_run_checkpoint_age_seconds",
                                    "Time since its last checkpoint, or else its start.");
  for (const LiveRun& run : overview.runs) {
    for (const auto& [sweep, label] : *run.listings) {
      info.Set({{"run", run.id},
                {"sweep", sweep},
                {"arm", label.arm},
                {"variant", label.variant},
                {"placement", label.placement},
                {"seed", std::to_string(label.seed)},
                {"grid", label.grid == "{}" ? "" : label.grid},
                {"stage", label.stage},
                {"tuned", label.is_tuned() ? label.tuned : ""},
                {"worker", run.worker}},
               1);
    }
    const Labels labels = {{"run", run.id}};
    attempt.Set(labels, run.attempt);
    step.Set(labels, run.step);
    target.Set(labels, run.steps);
    loss.Set(labels, run.readings.train_loss);
    validation.Set(labels, run.val_loss);
    norm.Set(labels, run.readings.grad_norm);
    rate.Set(labels, run.readings.lr);
    speed.Set(labels, run.readings.tokens_per_second);
    progress.Set(labels, run.progress_age.count());
    checkpoint.Set(labels, run.checkpoint_age.count());
  }
}

void AddFleet(Page& page, const Overview& overview) {
  std::map<WorkerState, int64_t> workers_by_state;
  int64_t all = 0;
  int64_t busy = 0;
  int64_t set_aside = 0;
  for (const auto& [worker, gpus] : overview.workers) {
    ++workers_by_state[worker.state];
    // One that has not called since a restart is known by its ranks alone.
    all += std::max(worker.offer.slots, worker.busy_slots);
    busy += worker.busy_slots;
    set_aside += worker.set_aside_slots;
  }
  const Gauge workers = page.Add("ablate_workers", "Connected workers, by state.");
  for (const WorkerState state : kWorkerStates) {
    workers.Set({{"state", std::string(StateName(state))}}, workers_by_state[state]);
  }
  const Gauge slots = page.Add("ablate_slots", "Slots of the connected workers, by state.");
  slots.Set({{"state", "busy"}}, busy);
  slots.Set({{"state", "free"}}, overview.free_slots);
  slots.Set({{"state", "set_aside"}}, set_aside);
  slots.Set({{"state", "withheld"}}, all - busy - set_aside - overview.free_slots);
}

void AddWorkers(Page& page, const Overview& overview) {
  const Gauge info = page.Add("ablate_worker_info", "1 for each connected worker.");
  const Gauge slots = page.Add("ablate_worker_slots", "The slots that it offers.");
  const Gauge busy = page.Add("ablate_worker_busy_slots", "Its slots that are in use.");
  const Gauge set_aside =
      page.Add("ablate_worker_set_aside_slots", "Its slots on which different runs keep failing.");
  const Gauge silence = page.Add("ablate_worker_silence_seconds", "Time since its last poll.");
  const Gauge use = page.Add("ablate_gpu_utilization_ratio", "Share of the time that a GPU works.");
  const Gauge used = page.Add("ablate_gpu_memory_used_bytes", "A GPU's memory that is in use.");
  const Gauge size = page.Add("ablate_gpu_memory_size_bytes", "All of a GPU's memory.");
  for (const auto& [worker, gpus] : overview.workers) {
    info.Set({{"worker", worker.name},
              {"host", worker.offer.host},
              {"device", worker.offer.device},
              {"device_model", worker.offer.device_model},
              {"state", std::string(StateName(worker.state))}},
             1);
    slots.Set({{"worker", worker.name}}, worker.offer.slots);
    busy.Set({{"worker", worker.name}}, worker.busy_slots);
    set_aside.Set({{"worker", worker.name}}, worker.set_aside_slots);
    silence.Set({{"worker", worker.name}}, Seconds(worker.silent).count());
    for (const v1::Gpu& gpu : gpus) {
      const Labels labels = {{"worker", worker.name}, {"gpu", gpu.name()}};
      if (gpu.has_utilization()) use.Set(labels, gpu.utilization());
      if (gpu.has_memory_used_bytes()) used.Set(labels, gpu.memory_used_bytes());
      if (gpu.has_memory_size_bytes()) size.Set(labels, gpu.memory_size_bytes());
    }
  }
}

}  // namespace

std::vector<prometheus::MetricFamily> GaugesOf(const Overview& overview) {
  Page page;
  for (const auto add : {AddQueue, AddSweeps, AddRuns, AddFleet, AddWorkers}) add(page, overview);
  return page.Take();
}

std::vector<prometheus::MetricFamily> GaugesOfHost(const std::filesystem::path& dir) {
  Page page;
  page.Add("ablate_build_info", "1, with the coordinator's version.")
      .Set({{"version", std::string(ProductVersion())}}, 1);
  std::error_code failure;
  if (const auto space = std::filesystem::space(dir, failure); !failure) {
    page.Add("ablate_disk_available_bytes", "Room left on the disk of the coordinator's folder.")
        .Set({}, space.available);
    page.Add("ablate_disk_size_bytes", "The size of that disk.").Set({}, space.capacity);
  }
  if (const auto bytes = std::filesystem::file_size(dir / kDatabaseFile, failure); !failure) {
    page.Add("ablate_database_size_bytes", "The size of results.db.").Set({}, bytes);
  }
  return page.Take();
}

}  // namespace ablate::server
