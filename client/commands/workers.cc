#include <algorithm>
#include <cstdlib>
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
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

constexpr auto kDrainInterval = std::chrono::milliseconds(200);
constexpr auto kNotableSkew = std::chrono::seconds(5);

v1::ListWorkersResponse ListWorkers(Connection& connection) {
  return connection.Ask<v1::ListWorkersResponse>(v1::ListWorkersRequest());
}

Table WorkerTable(const v1::ListWorkersResponse& list) {
  Table table = {.columns = {"worker", "host", "device", "device_model", "slots", "busy_slots",
                             "threads_per_slot", "state", "reason", "silent_seconds", "allows_code",
                             "allocation", "free_bytes", "clock_ahead_seconds", "version", "gpus",
                             "set_aside_slots"}};
  for (const v1::WorkerStatus& worker : list.workers()) {
    const auto if_known = [&](const Value& value) { return worker.slots() > 0 ? value : Value(); };
    table.rows.push_back({worker.name(), worker.host(), worker.device(),
                          TextOrNull(worker.device_model()), worker.slots(), worker.busy_slots(),
                          worker.threads_per_slot(), worker.state(), TextOrNull(worker.reason()),
                          static_cast<double>(worker.silent_ms()) / 1000,
                          if_known(JsonText{worker.allows_code() ? "true" : "false"}),
                          TextOrNull(worker.allocation()), if_known(worker.free_bytes()),
                          if_known(static_cast<double>(worker.clock_ahead_ms()) / 1000),
                          TextOrNull(worker.version()), if_known(std::ssize(worker.gpus())),
                          worker.set_aside_slots()});
  }
  return table;
}

// What sets the worker apart from the coordinator and from a plain worker.
std::string Remarks(const v1::WorkerStatus& worker, const v1::ListWorkersResponse& list) {
  std::vector<std::string> remarks;
  if (!worker.gpus().empty() && std::ssize(worker.gpus()) < worker.slots()) {
    remarks.push_back("shares " + Counted(std::ssize(worker.gpus()), "GPU"));
  }
  if (worker.allows_code()) remarks.emplace_back("allows code");
  if (!worker.allocation().empty()) remarks.push_back("Slurm job " + worker.allocation());
  if (!worker.version().empty() && worker.version() != list.version()) {
    remarks.push_back("ablate " + worker.version());
  }
  const std::chrono::milliseconds skew(std::abs(worker.clock_ahead_ms()));
  if (skew >= kNotableSkew) {
    remarks.push_back(std::format("clock {} {}", DurationLabel(skew),
                                  worker.clock_ahead_ms() > 0 ? "ahead" : "behind"));
  }
  return Join(remarks);
}

void PrintForTerminal(const v1::ListWorkersResponse& list) {
  if (list.workers().empty()) {
    std::cout << "No worker is connected; `ablate worker` starts one.\n";
    return;
  }
  std::vector<std::vector<std::string>> rows = {{"worker", "host", "device", "busy slots",
                                                 "threads a slot", "free disk", "last heard", "",
                                                 "state"}};
  for (const v1::WorkerStatus& worker : list.workers()) {
    rows.push_back(
        {worker.name(), worker.host(),
         worker.device() + (worker.device_model().empty() ? "" : ": ") + worker.device_model(),
         std::format("{}/{}", worker.busy_slots(), worker.slots()),
         std::to_string(worker.threads_per_slot()),
         worker.slots() > 0 ? ReadableBytes(static_cast<double>(worker.free_bytes())) : "",
         DurationLabel(std::chrono::milliseconds(worker.silent_ms())) + " ago",
         Remarks(worker, list),
         worker.state() + (worker.reason().empty() ? "" : ": ") + worker.reason()});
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
  const auto is_busy = [&](const v1::WorkerStatus& worker) {
    return worker.busy_slots() > 0 && std::ranges::count(names, worker.name()) > 0;
  };
  Outage outage;
  for (bool busy = true;; std::this_thread::sleep_for(kDrainInterval)) {
    outage.Try([&] { busy = std::ranges::any_of(ListWorkers(connection).workers(), is_busy); });
    if (!busy) return;
  }
}

constexpr CommandHelp kWorkersHelp = {
    "workers", "List the connected workers",
    R"(A worker is ready, draining while its runs save, drained, or set_aside because
runs keep failing on all its slots. Any slot that is set aside is named.)",
    R"(  ablate workers
  ablate workers --format json)"};

void WorkersCommand(Arguments& arguments) {
  Source source;
  Format format = Format::kTable;
  AddSource(arguments, source);
  AddFormat(arguments, format);
  arguments.Parse();

  Connection connection(ConnectFileOf(source));
  const v1::ListWorkersResponse list = ListWorkers(connection);
  if (format == Format::kTable) {
    PrintForTerminal(list);
  } else {
    Print(WorkerTable(list), format, std::cout);
  }
}

const Subcommand kWorkersCommand(Group::kService, 3, kWorkersHelp, WorkersCommand);

constexpr CommandHelp kDrainHelp = {
    "drain", "Take a worker or a host out of service, or put it back",
    R"(Its runs save and go on elsewhere, at no cost in retries, and it gets no more.
--undo also puts back its slots that were set aside.)",
    R"(  ablate drain node7 --wait && ssh node7 sudo reboot
  ablate drain node7 --undo)"};

void DrainCommand(Arguments& arguments) {
  std::string target;  // A worker, or else a host.
  bool undo = false;
  bool wait = false;  // Until the workers' runs have left.
  Source source;
  arguments.Add(Positional("TARGET", "A worker's name, or a host's for all workers there"), target);
  arguments.AddSwitch("--wait", "Returns only when its runs have left", wait);
  arguments.AddSwitch("--undo", "Puts it back into service", undo);
  AddSource(arguments, source);
  arguments.Parse();

  if (undo && wait) throw BadInput("give --wait or --undo, not both");
  Connection connection(ConnectFileOf(source));
  v1::DrainRequest request;
  request.set_target(target);
  request.set_undo(undo);
  const auto drained = connection.Ask<v1::DrainResponse>(request, kLongCall);
  const std::vector<std::string> names(drained.workers().begin(), drained.workers().end());
  if (wait) AwaitIdle(connection, names);
  const char* done = undo ? "Back in service" : wait ? "Drained" : "Draining";
  std::cout << std::format("{}: {}\n", done, Printable(Join(names)));
}

const Subcommand kDrainCommand(Group::kService, 4, kDrainHelp, DrainCommand);

}  // namespace
}  // namespace ablate
