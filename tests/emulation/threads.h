#pragma once

#include <array>
#include <cstddef>
#include <functional>

// The threads of a CUDA launch, as fibers on the calling thread. Blocks run one after another, and
// a warp runs as far as it can before the next one starts, so that a missing barrier shows.
namespace ablate::emulation {

inline constexpr int kLanes = 32;

struct Extent {
  Extent(unsigned x = 1, unsigned y = 1) : x(x), y(y) {}  // NOLINT(google-explicit-constructor)
  unsigned x;
  unsigned y;
};

// Of the running thread.
struct Place {
  Extent thread;
  Extent threads;
  Extent block;
  Extent blocks;
};
inline Place place;

// What the tests can change about the GPU. The environment gives the first values:
// ABLATE_EMULATION lists the words in the comments.
struct Quirks {
  bool backwards = false;        // "backwards": blocks, warps and lanes run last to first.
  bool old = false;              // "old": no bf16 on tensor cores, as below compute capability 8.0.
  bool skips_barriers = false;   // "skipped-barriers"
  bool wrong_exp = false;        // "wrong-exp": the fast exponential is far off.
  bool fails_launches = false;   // "failed-launch"
  bool hangs = false;            // "hang": a launch never ends.
  bool lacks_memory = false;     // "no-memory": a launch says so.
  bool fails_captures = false;   // "failed-capture"
  bool replays_wrongly = false;  // "wrong-replay": a graph loses its last launch.
};
extern Quirks quirks;

// Throws Error for a launch that CUDA would refuse, or whose threads wait for each other in vain.
void RunGrid(Extent blocks, int threads, const std::function<void()>& kernel);

void WaitForBlock();

// Every lane of a warp brings an argument, and the last to come calls `instruction` on them all.
using WarpArguments = std::array<void*, kLanes>;
void RunAsWarp(void (*instruction)(const WarpArguments&), void* argument);

// The destination holds NaNs until this thread calls FinishCopies.
void StartCopy(void* to, const void* from, size_t bytes);
void FinishCopies();

// Ends the process, as a fault on a GPU ends its context.
[[noreturn]] void Fault(const char* what);

}  // namespace ablate::emulation
