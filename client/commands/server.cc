#include "server/server.h"

#include <chrono>
#include <format>

#include "client/usage/options.h"
#include "common/base/duration.h"

namespace ablate {
namespace {

constexpr double kShortestLease = 0.1;

constexpr CommandHelp kServerHelp = {
    "server", "Start a coordinator, which queues runs and stores results",
    R"(Writes DIR/connect.json once it accepts calls. Workers and commands need that
file and nothing else: it holds the address, a token and the certificate for
TLS, and stays valid over a restart.)",
    R"(  ablate server --dir runs
  ablate server --dir runs --listen 0.0.0.0:7070 --lease 10
  ablate server --dir runs --metrics 127.0.0.1:9470
  ablate server --dir runs --listen 0.0.0.0:7070 --slurm slurm.yaml)"};

void ServerCommand(Arguments& arguments) {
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
  arguments.Parse();

  options.lease = std::chrono::round<std::chrono::milliseconds>(Seconds(lease));
  server::RunServer(options);
}

const Subcommand kServerCommand(Group::kService, 1, kServerHelp, ServerCommand);

}  // namespace
}  // namespace ablate
