// Fibers start by makecontext and switch by _longjmp, since swapcontext makes a system call.
#undef _FORTIFY_SOURCE  // It takes a jump to another stack for a mistake.

#include "tests/emulation/threads.h"

#include <setjmp.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "common/base/error.h"

namespace ablate::emulation {
namespace {

constexpr int kMostThreads = 1024;
constexpr size_t kStackBytes = size_t{1} << 16;

struct Barrier {
  int arrived = 0;
  uint64_t round = 0;
};

struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};

struct Fiber {
  jmp_buf context;
  std::vector<char> stack;
  bool done = false;
  const Barrier* awaited = nullptr;
  uint64_t awaited_round = 0;
  std::vector<Copy> copies;

  bool CanRun() const { return !done && (awaited == nullptr || awaited->round != awaited_round); }
};

struct WarpState {
  Barrier barrier;
  void (*instruction)(const WarpArguments&) = nullptr;
  WarpArguments arguments{};
};

std::array<Fiber, kMostThreads> fibers;
std::array<WarpState, kMostThreads / kLanes> warps;
Barrier block_barrier;
jmp_buf scheduler;
const std::function<void()>* running_kernel = nullptr;

Fiber& Own() { return fibers[place.thread.x]; }

[[gnu::noinline]] void Yield() {
  if (_setjmp(Own().context) == 0) _longjmp(scheduler, 1);
}

void ServeKernels() {
  while (true) {
    (*running_kernel)();
    Own().done = true;
    Yield();
  }
}

[[gnu::noinline]] void Resume(Fiber& fiber) {
  if (_setjmp(scheduler) != 0) return;
  if (!fiber.stack.empty()) _longjmp(fiber.context, 1);
  // Stacks of one size would all compete for the same lines of the cache.
  fiber.stack.resize(kStackBytes + size_t{place.thread.x} % 64 * 64);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
  makecontext(&start, ServeKernels, 0);
  setcontext(&start);
}

// The last to come waits too, so that the threads go on in their order.
void Arrive(Barrier& barrier, int count) {
  Own().awaited = &barrier;
  Own().awaited_round = barrier.round;
  if (++barrier.arrived == count) barrier = {0, barrier.round + 1};
  Yield();
}

unsigned InOrder(unsigned index, unsigned count) {
  return quirks.backwards ? count - 1 - index : index;
}

// Returns whether any of its lanes could run.
bool RunWarp(unsigned warp) {
  bool ran = false;
  for (bool again = true; again;) {
    again = false;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      place.thread = InOrder(warp * kLanes + lane, place.threads.x);
      if (!Own().CanRun()) continue;
      Resume(Own());
      ran = again = true;
    }
  }
  return ran;
}

void RunBlock() {
  for (unsigned thread = 0; thread < place.threads.x; ++thread) {
    fibers[thread].done = false;
    fibers[thread].awaited = nullptr;
  }
  for (bool again = true; again;) {
    again = false;
    for (unsigned warp = 0; warp < place.threads.x / kLanes; ++warp) again |= RunWarp(warp);
  }
  for (unsigned thread = 0; thread < place.threads.x; ++thread) {
    if (!fibers[thread].done) Fault("threads wait for others that never come");
  }
}

Quirks QuirksOfEnvironment() {
  const char* words = std::getenv("ABLATE_EMULATION");
  const auto has = [&](const char* word) { return words && std::strstr(words, word); };
  return {has("backwards"),     has("old"),  has("skipped-barriers"), has("wrong-exp"),
          has("failed-launch"), has("hang"), has("no-memory"),        has("failed-capture"),
          has("wrong-replay")};
}

}  // namespace

Quirks quirks = QuirksOfEnvironment();

void RunGrid(Extent blocks, int threads, const std::function<void()>& kernel) {
  if (blocks.x == 0 || blocks.y == 0 || blocks.y > 65535 || threads < 1 || threads > kMostThreads ||
      threads % kLanes != 0) {
    throw Error("CUDA error: invalid configuration argument");
  }
  if (quirks.fails_launches) throw Error("CUDA error: too many resources requested for launch");
  if (quirks.lacks_memory) throw Error("CUDA error: out of memory");
  while (quirks.hangs) pause();
  running_kernel = &kernel;
  place.blocks = blocks;
  place.threads = threads;
  for (unsigned count = 0; count < blocks.x * blocks.y; ++count) {
    const unsigned block = InOrder(count, blocks.x * blocks.y);
    place.block = {block % blocks.x, block / blocks.x};
    RunBlock();
  }
}

void WaitForBlock() {
  if (!quirks.skips_barriers) Arrive(block_barrier, static_cast<int>(place.threads.x));
}

void RunAsWarp(void (*instruction)(const WarpArguments&), void* argument) {
  WarpState& warp = warps[place.thread.x / kLanes];
  if (warp.barrier.arrived > 0 && warp.instruction != instruction)
    Fault("the lanes of a warp are at different instructions");
  warp.instruction = instruction;
  warp.arguments[place.thread.x % kLanes] = argument;
  if (warp.barrier.arrived == kLanes - 1) instruction(warp.arguments);
  Arrive(warp.barrier, kLanes);
}

void StartCopy(void* to, const void* from, size_t bytes) {
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes != 0)
    Fault("a misaligned asynchronous copy");
  std::memset(to, 0xff, bytes);
  Own().copies.push_back({to, from, bytes});
}

void FinishCopies() {
  for (const Copy& copy : Own().copies) std::memcpy(copy.to, copy.from, copy.bytes);
  Own().copies.clear();
}

void Fault(const char* what) {
  dprintf(STDERR_FILENO, "emulated GPU: %s, near thread %u of block %u, %u\n", what, place.thread.x,
          place.block.x, place.block.y);
  std::_Exit(kExitFailure);
}

}  // namespace ablate::emulation
