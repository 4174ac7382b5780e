#include "worker/engine/runtime/reusing_allocator.h"

#include <c10/core/CPUAllocator.h>

#include "common/base/threads.h"
#include "worker/engine/runtime/arena.h"

namespace ablate {
namespace {

class ReusingAllocator : public c10::Allocator {
 public:
  // Never destroyed, since tensors may outlive main.
  static ReusingAllocator& Instance() {
    static auto* const instance = new ReusingAllocator;
    return *instance;
  }

  c10::DataPtr allocate(size_t bytes) override {
    constexpr size_t kLeastLargeBytes = size_t{1} << 17;
    const MutexLock lock(mutex_);
    void* block = bytes > 0 ? (bytes < kLeastLargeBytes ? small_ : large_).Take(bytes) : nullptr;
    return {block, block, Release, c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return Release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void Release(void* block) {
    ReusingAllocator& self = Instance();
    const MutexLock lock(self.mutex_);
    if (!self.small_.Return(block)) self.large_.Return(block);
  }

  Mutex mutex_;
  // Apart, or a small tensor could split the gap that a large one is about to need.
  Arena small_ ABLATE_GUARDED_BY(mutex_);
  Arena large_ ABLATE_GUARDED_BY(mutex_);
};

}  // namespace

void InstallReusingAllocator() { c10::SetCPUAllocator(&ReusingAllocator::Instance()); }

}  // namespace ablate
