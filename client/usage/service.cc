// Starting and looking after a coordinator and its workers.

#include <chrono>
#include <format>
#include <limits>

#include "client/commands/backup.h"
#include "client/commands/gc.h"
#include "client/commands/workers.h"
#include "client/doctor/doctor.h"
#include "client/usage/commands.h"
#include "client/usage/options.h"
#include "common/base/duration.h"
#include "server/server.h"
#include "worker/agent/agent.h"

namespace ablate::usage {
namespace {

constexpr double kShortestLease = 0.1;
constexpr int kLongestTimeout = 7 * 86'400;

void AddTimeout(Arguments& arguments, const std::string& flag, std::string_view help,
                int& seconds) {
  arguments.AddNumber({flag, "SECONDS", std::format("{}; {} by default", help, seconds)}, seconds,
                      1, kLongestTimeout);
}

constexpr CommandHelp kServer = {
    "server", "Start a coordinator, which queues runs and stores results",
    R"(Writes DIR/connect.json once it accepts calls. Workers and commands need that
file and nothing else: it holds the address, a token and the certificate for
TLS, and stays valid over a restart.)",
    R"(  ablate server --dir runs
  ablate server --dir runs --listen 0.0.0.0:7070 --lease 10
  ablate server --dir runs --metrics 127.0.0.1:9470
  ablate server --dir runs --listen 0.0.0.0:7070 --slurm slurm.yaml)"};

int Server(Arguments& arguments) {
  server::ServerOptions options;
  double lease = Seconds(options.lease).count();
  arguments.Add({"--dir", "DIR", "Where results, models and data are kept", true}, options.dir);
  arguments.Add({"--listen", "HOST:PORT", "Loopback by default; port 0 picks a free one"},
                options.listen);
  arguments.Add({"--metrics", "HOST:PORT", "Serves /metrics there, for Prometheus"},
                options.metrics);
  arguments.AddNumber(
      {"--lease", "SECONDS", std::format("How long a worker may be silent; {} by default", lease)},
      lease, kShortestLease, kLongestTimeout);
  arguments.AddSwitch("--plaintext", "No TLS: tokens and data travel unprotected",
                      options.plaintext);
  arguments.Add({"--only-sweep", "NAME", "Starts the runs of this sweep alone"},
                options.only_sweep);
  arguments.Add({"--slurm", "FILE", "Gets workers from Slurm, as this file says"}, options.slurm);
  if (!arguments.Parse()) return kExitSuccess;
  options.lease = std::chrono::round<std::chrono::milliseconds>(Seconds(lease));
  server::RunServer(options);
  return kExitSuccess;
}

constexpr CommandHelp kWorker = {
    "worker", "Start a worker, which trains the coordinator's runs",
    R"(A slot is a GPU, or without one a share of the cores. With more slots than GPUs,
runs share them. On Ctrl-C, SIGTERM or SIGUSR1 the worker's runs save, and go
back to the queue. With --allow-code, whoever may submit a sweep can run any
code here, with this worker's rights.)",
    "  ablate worker --connect runs/connect.json --dir worker-1 --slots 2"};

int Worker(Arguments& arguments) {
  WorkerOptions options;
  AddConnect(arguments, options.connect_file);
  arguments.Add({"--dir", "DIR", "The worker's own folder", true}, options.dir);
  AddSlots(arguments, options.slots);
  arguments.AddChoice("--device", "What its slots are; GPUs, if any, by default",
                      {"auto", "cpu", "cuda"},
                      [&](const std::string& device) { options.device = device; });
  AddTimeout(arguments, "--freeze-timeout", "Kills a rank silent for so long",
             options.freeze_timeout_seconds);
  AddTimeout(arguments, "--hang-timeout", "Kills a rank stuck for so long",
             options.hang_timeout_seconds);
  arguments.AddSwitch("--allow-code", "Takes runs that bring a user's Python code",
                      options.allow_code);
  arguments.AddNumber(
      {"--save-time", "SECONDS",
       std::format("Stops so long before its job ends; {} by default", options.save_time_seconds)},
      options.save_time_seconds, 0, kLongestTimeout);
  arguments.AddNumber({"--give-up", "SECONDS", "Exits when idle without a coordinator for so long"},
                      options.give_up_seconds, 1, kLongestTimeout);
  if (!arguments.Parse()) return kExitSuccess;
  if (options.connect_file.empty()) options.connect_file = ConnectFileFromEnvironment();
  if (options.connect_file.empty()) {
    throw BadInput(
        "a worker needs its coordinator's connect.json: --connect FILE or ABLATE_CONNECT");
  }
  RunWorker(options);
  return kExitSuccess;
}

constexpr CommandHelp kWorkers = {
    "workers", "List the connected workers",
    R"(A worker is ready, draining while its runs save, drained, or set_aside because
runs keep failing on all its slots. Any slot that is set aside is named.)",
    R"(  ablate workers
  ablate workers --format json)"};

int Workers(Arguments& arguments) {
  WorkersOptions options;
  return ParseAndPrint(arguments, WorkersCommand, options);
}

constexpr CommandHelp kDrain = {
    "drain", "Take a worker or a host out of service, or put it back",
    R"(Its runs save and go on elsewhere, at no cost in retries, and it gets no more.
--undo also puts back its slots that were set aside.)",
    R"(  ablate drain node7 --wait && ssh node7 sudo reboot
  ablate drain node7 --undo)"};

int Drain(Arguments& arguments) {
  DrainOptions options;
  arguments.Add(Positional("TARGET", "A worker's name, or a host's for all workers there"),
                options.target);
  arguments.AddSwitch("--wait", "Returns only when its runs have left", options.wait);
  arguments.AddSwitch("--undo", "Puts it back into service", options.undo);
  AddSource(arguments, options.source);
  return ParseAndRun(arguments, DrainCommand, options);
}

constexpr CommandHelp kGc = {
    "gc", "Remove the files that no sweep needs any more",
    R"(Lists what it removes from the coordinator's folder, and is safe while sweeps
run. Finished runs that every sweep has dropped stay, unless --results is given.)",
    R"(  ablate gc --dry-run
  ablate gc --results)"};

int Gc(Arguments& arguments) {
  GcOptions options;
  arguments.AddSwitch("--dry-run", "Only lists what would be removed", options.dry_run);
  arguments.AddSwitch("--results", "Also removes finished runs that no sweep has", options.results);
  return ParseAndPrint(arguments, GcCommand, options);
}

constexpr CommandHelp kBackup = {
    "backup", "Copy a coordinator's database and files, while it runs",
    R"(The folder must be new or empty, and appears whole or not at all. To restore it,
start a coordinator there: ablate server --dir FOLDER.)",
    "  ablate backup backups/monday --connect runs/connect.json"};

int Backup(Arguments& arguments) {
  BackupOptions options;
  arguments.Add(Positional("FOLDER", "The folder to make, on this machine"), options.destination);
  AddSource(arguments, options.source);
  return ParseAndRun(arguments, BackupCommand, options);
}

constexpr CommandHelp kDoctor = {
    "doctor", "Check devices, storage, clocks, the connection, and NCCL or Gloo",
    R"(Says how to mend what it finds, and exits with 1 for a problem. With a
coordinator it trains a toy model on a gang of the idle workers, at the lowest
priority; without one, on this host. It also tests the kernels on each GPU here.)",
    R"(  ablate doctor
  ablate doctor --connect runs/connect-user.json --ranks 16)"};

int Doctor(Arguments& arguments) {
  doctor::DoctorOptions options;
  AddSource(arguments, options.source);
  arguments.AddNumber({"--ranks", "N", "The gang's size; it waits for room"}, options.ranks, 2,
                      1 << 16);
  arguments.AddNumber({"--timeout", "SECONDS", "How long to wait for a test (default 120)"},
                      options.timeout_seconds, 1, std::numeric_limits<int>::max());
  AddFormat(arguments, options.format);
  return arguments.Parse() ? doctor::DoctorCommand(options) : kExitSuccess;
}

}  // namespace

std::vector<Subcommand> ServiceCommands() {
  return {{kServer, Server}, {kWorker, Worker}, {kWorkers, Workers}, {kDrain, Drain},
          {kGc, Gc},         {kBackup, Backup}, {kDoctor, Doctor}};
}

}  // namespace ablate::usage
