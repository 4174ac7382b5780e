#include <format>

#include "client/usage/options.h"
#include "worker/agent/agent.h"

namespace ablate {
namespace {

void AddTimeout(Arguments& arguments, const std::string& flag, std::string_view help,
                int& seconds) {
  arguments.AddNumber({flag, "SECONDS", std::format("{}; {} by default", help, seconds)}, seconds,
                      1, kLongestTimeout);
}

constexpr CommandHelp kWorkerHelp = {
    "worker", "Start a worker, which trains the coordinator's runs",
    R"(A slot is a GPU, or without one a share of the cores. With more slots than GPUs,
runs share them. On Ctrl-C, SIGTERM or SIGUSR1 the worker's runs save, and go
back to the queue. With --allow-code, whoever may submit a sweep can run any
code here, with this worker's rights.)",
    "  ablate worker --connect runs/connect.json --dir worker-1 --slots 2"};

void WorkerCommand(Arguments& arguments) {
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
  arguments.Parse();

  if (options.connect_file.empty()) options.connect_file = ConnectFileFromEnvironment();
  if (options.connect_file.empty()) {
    throw BadInput(
        "a worker needs its coordinator's connect.json: --connect FILE or ABLATE_CONNECT");
  }
  RunWorker(options);
}

const Subcommand kWorkerCommand(Group::kService, 2, kWorkerHelp, WorkerCommand);

}  // namespace
}  // namespace ablate
