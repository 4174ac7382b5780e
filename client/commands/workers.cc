#include "client/commands/workers.h"

#include <algorithm>
#include <format>
#include <iostream>
#include <thread>

#include "client/access/connection.h"
#include "client/access/outage.h"
#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/progress.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

constexpr auto kDrainInterval = std::chrono::milliseconds(200);
constexpr auto kNotableSkew = std::chrono::seconds(5);

Table WorkerTable(const std::vector<WorkerState>& workers) {
  Table table = {.columns = {"worker", "host", "device", "device_model", "slots", "busy_slots",
                             "threads_per_slot", "state", "reason", "silent_seconds", "allows_code",
                             "allocation", "free_bytes", "clock_ahead_seconds", "version", "gpus",
                             "set_aside_slots"}};
  for (const WorkerState& worker : workers) {
    const auto if_known = [&](const Value& value) { return worker.slots > 0 ? value : Value(); };
    table.rows.push_back({worker.name, worker.host, worker.device, TextOrNull(worker.device_model),
                          worker.slots, worker.busy_slots, worker.threads_per_slot, worker.state,
                          TextOrNull(worker.reason), Seconds(worker.silent).count(),
                          if_known(JsonText{worker.allows_code ? "true" : "false"}),
                          TextOrNull(worker.allocation), if_known(worker.free_bytes),
                          if_known(Seconds(worker.clock_ahead).count()), TextOrNull(worker.version),
                          if_known(std::ssize(worker.gpus)), worker.set_aside_slots});
  }
  return table;
}

// What sets the worker apart from the coordinator and from a plain worker.
std::string Remarks(const WorkerState& worker, const WorkerList& list) {
  std::vector<std::string> remarks;
  if (!worker.gpus.empty() && std::ssize(worker.gpus) < worker.slots) {
    remarks.push_back("shares " + Counted(std::ssize(worker.gpus), "GPU"));
  }
  if (worker.allows_code) remarks.emplace_back("allows code");
  if (!worker.allocation.empty()) remarks.push_back("Slurm job " + worker.allocation);
  if (!worker.version.empty() && worker.version != list.version) {
    remarks.push_back("ablate " + worker.version);
  }
  if (std::chrono::abs(worker.clock_ahead) >= kNotableSkew) {
    remarks.push_back(std::format("clock {} {}",
                                  DurationLabel(std::chrono::abs(worker.clock_ahead)),
                                  worker.clock_ahead.count() > 0 ? "ahead" : "behind"));
  }
  return Join(remarks);
}

void PrintForTerminal(const WorkerList& list) {
  const std::vector<WorkerState>& workers = list.workers;
  if (workers.empty()) {
    std::cout << "No worker is connected; `ablate worker` starts one.\n";
    return;
  }
  std::vector<std::vector<std::string>> rows = {{"worker", "host", "device", "busy slots",
                                                 "threads a slot", "free disk", "last heard", "",
                                                 "state"}};
  for (const WorkerState& worker : workers) {
    rows.push_back({worker.name, worker.host,
                    worker.device + (worker.device_model.empty() ? "" : ": ") + worker.device_model,
                    std::format("{}/{}", worker.busy_slots, worker.slots),
                    std::to_string(worker.threads_per_slot),
                    worker.slots > 0 ? ReadableBytes(static_cast<double>(worker.free_bytes)) : "",
                    DurationLabel(worker.silent) + " ago", Remarks(worker, list),
                    worker.state + (worker.reason.empty() ? "" : ": ") + worker.reason});
  }
  using enum Align;
  for (const std::string& line : AlignColumns(
           std::move(rows), {kLeft, kLeft, kLeft, kRight, kRight, kRight, kRight, kLeft, kLeft})) {
    std::cout << line << '\n';
  }
}

// A coordinator that has just restarted lists a worker that holds runs, so one that is missing has
// none.
void AwaitIdle(Connection& connection, const std::vector<std::string>& names) {
  const auto is_busy = [&](const WorkerState& worker) {
    return worker.busy_slots > 0 && std::ranges::count(names, worker.name) > 0;
  };
  Outage outage;
  for (bool busy = true;; std::this_thread::sleep_for(kDrainInterval)) {
    outage.Try([&] { busy = std::ranges::any_of(connection.ListWorkers().workers, is_busy); });
    if (!busy) return;
  }
}

}  // namespace

void WorkersCommand(const WorkersOptions& options) {
  const WorkerList list = Connection(ConnectFileOf(options.source)).ListWorkers();
  if (options.format == Format::kTable) {
    PrintForTerminal(list);
  } else {
    Print(WorkerTable(list.workers), options.format, std::cout);
  }
}

void DrainCommand(const DrainOptions& options) {
  if (options.undo && options.wait) throw BadInput("give --wait or --undo, not both");
  Connection connection(ConnectFileOf(options.source));
  const std::vector<std::string> names = connection.Drain(options.target, options.undo);
  if (options.wait) AwaitIdle(connection, names);
  const char* done = options.undo ? "Back in service" : options.wait ? "Drained" : "Draining";
  std::cout << std::format("{}: {}\n", done, Printable(Join(names)));
}

}  // namespace ablate
