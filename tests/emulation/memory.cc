// Every tensor starts as NaNs, and lies against a page that faults: the one after it, or when the
// threads run backwards the one before it. The kernels' compiler flags catch the other accesses.

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <vector>

#include "tests/emulation/threads.h"
#include "worker/engine/ops/rounding.h"

namespace ablate::emulation {
namespace {

class GuardedAllocator : public c10::Allocator {
 public:
  // Never destroyed, since tensors may outlive main.
  static GuardedAllocator& Instance() {
    static auto* const instance = new GuardedAllocator;
    return *instance;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, nullptr, Release, c10::Device(c10::kCPU)};
    const size_t size = RoundUp(static_cast<int64_t>(bytes), kPage);
    const std::scoped_lock lock(mutex_);
    char* const start = Take(size);
    std::memset(start, 0xff, size);
    // A size that is no multiple of 16 leaves a gap, since tensors are aligned to that much.
    char* const data = quirks.backwards ? start : start + (size - bytes) / 16 * 16;
    live_[data] = {start, size};
    return {data, data, Release, c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return Release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static constexpr int64_t kPage = 4096;

  char* Take(size_t size) {
    if (std::vector<char*>& spare = spare_[size]; !spare.empty()) {
      char* const start = spare.back();
      spare.pop_back();
      return start;
    }
    void* pages = mmap(nullptr, size + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* const start = static_cast<char*>(pages) + kPage;
    if (pages == MAP_FAILED || mprotect(start, size, PROT_READ | PROT_WRITE) != 0)
      throw std::bad_alloc();
    return start;
  }

  static void Release(void* data) {
    GuardedAllocator& self = Instance();
    const std::scoped_lock lock(self.mutex_);
    if (const auto node = self.live_.extract(data))
      self.spare_[node.mapped().second].push_back(node.mapped().first);
  }

  std::mutex mutex_;
  std::map<void*, std::pair<char*, size_t>> live_;
  std::map<size_t, std::vector<char*>> spare_;
};

bool GuardMemory() {
  constexpr uint8_t kAboveTheEngines = 1;
  c10::SetCPUAllocator(&GuardedAllocator::Instance(), kAboveTheEngines);
  std::signal(SIGSEGV, [](int) { Fault("an access outside a tensor"); });
  std::signal(SIGILL, [](int) { Fault("a misaligned access, or an index outside its array"); });
  return true;
}

const bool kGuarded = GuardMemory();

}  // namespace
}  // namespace ablate::emulation
