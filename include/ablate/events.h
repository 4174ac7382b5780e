#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "ablate/measurements.h"

// What a training engine tells its worker: one JSON line an event on standard output. Its log goes
// to standard error. Steps count from 1, and "at step s" means that s updates have been made.
//
// Of several ranks, only rank 0 uses the run's folder and reports Progress and Checkpointed, and
// its Finished has the result. Every rank reports Started and Finished.
//
// An attempt that evaluates a trained model has one rank. It reports Started at the run's last
// step, Evaluated for each evaluation that it completes, and a Finished without metrics.
namespace ablate {

// If this variable names an open descriptor, the engine writes a byte to it every second: kWorking
// if it has finished a piece of work (a layer's pass, a tensor of a checkpoint) since the last
// byte, and else kWaiting. Silence means that the process is frozen; a long run of kWaiting on
// every rank means that the attempt hangs.
inline constexpr const char* kHeartbeatVariable = "ABLATE_HEARTBEAT_FD";
inline constexpr char kWorking = '+';
inline constexpr char kWaiting = '.';

// Rank 0 of several is listening for the others.
struct Rendezvous {
  int port = 0;
  bool operator==(const Rendezvous&) const = default;
};

// Training starts at `step`, so points that earlier attempts reported past it no longer count.
// Progress for every step up to `step` follows again, from the checkpoint: a worker that died
// between a save and its report leaves no gap in the curves.
struct Started {
  int64_t step = 0;
  std::string kernels;  // "tuned" or "portable".
  std::string device;   // "cpu" or "cuda".
  int threads = 0;
  int64_t micro_batch = 0;
  std::string version;  // The engine's own.
  std::string libtorch;
  bool replay = false;   // Passes are replayed as CUDA graphs.
  std::string fallback;  // Why it does without tuned kernels or replay that failed their check.
  // The versions of the installed Python packages that a variant has imported, by name.
  std::map<std::string, std::string> packages;
  bool operator==(const Started&) const = default;
};

// One step's points: train_loss, grad_norm, lr and tokens_per_second.
struct Progress {
  int64_t step = 0;
  Metrics metrics;
  bool operator==(const Progress&) const = default;
};

struct Checkpointed {
  int64_t step = 0;
  bool operator==(const Checkpointed&) const = default;
};

struct Evaluated {
  std::string evaluation;  // Its digest, which names the folder of its file.
  Measurements measurements;
  bool operator==(const Evaluated&) const = default;
};

enum class Outcome {
  kSucceeded,
  kDiverged,     // A loss or gradient stopped being finite. That is a result.
  kInterrupted,  // Saved and left on SIGTERM, SIGINT or SIGUSR1.
  kOutOfMemory,
  kRefused,  // No retry can help: a bad spec or shard, or a mixer that is not causal.
  kCrashed,
  kPeerLost,  // Another rank went away. The cause is with that one.
};

// A rank's last event. An engine that exits without one has crashed.
struct Finished {
  Outcome outcome = Outcome::kCrashed;
  int64_t step = 0;
  // The final metrics: losses, speeds and memory, as docs/database.md lists them. A diverged run
  // has NaN for its losses.
  Metrics metrics;
  std::string model_dir;  // Relative to the run's folder; empty unless the run succeeded.
  std::string message;
  bool operator==(const Finished&) const = default;
};

using Event = std::variant<Rendezvous, Started, Progress, Checkpointed, Evaluated, Finished>;

std::string_view OutcomeName(Outcome outcome);

// Without the newline.
std::string Serialize(const Event& event);
// Throws Error for a line that is no event.
Event ParseEvent(std::string_view line);

}  // namespace ablate
