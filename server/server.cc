#include "server/server.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <optional>
#include <utility>

#include "common/base/error.h"
#include "common/rpc/channel.h"
#include "server/coordinator/coordinator.h"
#include "server/coordinator/log.h"
#include "server/listener.h"
#include "server/slurm/provisioner.h"

namespace ablate::server {
namespace {

struct SlurmAccess {
  slurm::Config config;
  slurm::Commands commands;
};

std::optional<SlurmAccess> OpenSlurm(const ServerOptions& options) {
  if (options.slurm.empty()) return std::nullopt;
  slurm::Config config = slurm::ReadConfig(options.slurm);
  if (options.listen.empty()) {
    throw BadInput(
        "with --slurm the nodes must reach the coordinator, which listens on loopback by default; "
        "add --listen 0.0.0.0:7070, or another address or port");
  }
  return SlurmAccess{.config = std::move(config)};
}

slurm::Provisioner::Hooks HooksInto(Coordinator& coordinator) {
  const auto observe = [&] {
    server::Load load;
    coordinator.Read([&](const auto& state) { load = state.scheduler.CurrentLoad(); });
    return load;
  };
  return {.observe = observe,
          .set_notices = [&](const auto& problems,
                             const auto& waits) { coordinator.SetProvisioning({problems, waits}); },
          .log = Log};
}

}  // namespace

void RunServer(const ServerOptions& options) {
  // Every thread inherits the mask, so that only sigwait receives these.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  // A closed log or a limit on file size is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A query's large sort goes to a nameless file, which belongs on the coordinator's own disk.
  setenv("SQLITE_TMPDIR", std::filesystem::absolute(options.dir).c_str(), /*replace=*/0);
  SilenceGrpcNotes();

  // It may be refused, so it comes before the folder is made.
  const std::optional<SlurmAccess> access = OpenSlurm(options);
  const Listener listener(options);
  std::optional<slurm::Provisioner> provisioner;
  if (access) {
    provisioner.emplace(access->config, access->commands, std::filesystem::canonical(options.dir),
                        HooksInto(listener.coordinator()));
  }
  int signal = 0;
  sigwait(&stops, &signal);
  Log("stopping; runs go on, and a restart adopts them");
}

}  // namespace ablate::server
