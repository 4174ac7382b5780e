#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace ablate::server {

struct ServerOptions {
  std::filesystem::path dir;
  // HOST:PORT, where port 0 picks a free one. Empty means loopback, on the port that `dir` had
  // before if that is free.
  std::string listen;
  std::string metrics;  // HOST:PORT for Prometheus, or empty to serve no metrics.
  std::chrono::milliseconds lease{30'000};
  bool plaintext = false;       // --plaintext: no TLS, so that tokens and data travel unprotected.
  std::string only_sweep;       // If set, the runs of other sweeps wait.
  std::filesystem::path slurm;  // If set, the file that says how to get workers from Slurm.
};

// Runs the coordinator until SIGTERM or SIGINT. Writes DIR/connect.json once it accepts calls.
// Must be called before the process starts any thread.
void RunServer(const ServerOptions& options);

}  // namespace ablate::server
