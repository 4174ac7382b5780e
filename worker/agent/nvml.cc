#include "worker/agent/nvml.h"

#include <dlfcn.h>

#include <array>
#include <charconv>
#include <format>

#include "common/base/error.h"

namespace ablate {
namespace {

// As in nvml.h. Every function returns 0 for success.
using Device = void*;

struct Utilization {
  unsigned gpu_percent = 0;
  unsigned memory_percent = 0;
};

struct Memory {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

constexpr size_t kUuidBytes = 96;

// Never unloaded: the library may leave threads behind.
void* Open() {
  void* handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error(dlerror());
  return handle;
}

template <typename... Arguments>
class Function {
 public:
  Function(void* library, const char* name)
      : function_(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))) {
    if (function_ == nullptr) throw Error(std::format("NVML has no {}", name));
  }

  int operator()(Arguments... arguments) const { return function_(arguments...); }

 private:
  int (*function_)(Arguments...);
};

}  // namespace

struct Nvml::Library {
  // Null if there is none.
  Device Find(const std::string& name) const {
    Device device = nullptr;
    unsigned index = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), index).ec == std::errc()) {
      return by_index(index, &device) == 0 ? device : nullptr;
    }
    if (by_uuid(name.c_str(), &device) == 0) return device;
    unsigned devices = 0;
    if (count(&devices) != 0) return nullptr;
    for (index = 0; index < devices; ++index) {
      std::array<char, kUuidBytes> text{};
      if (by_index(index, &device) == 0 && uuid(device, text.data(), text.size()) == 0 &&
          std::string_view(text.data()).starts_with(name)) {
        return device;
      }
    }
    return nullptr;
  }

  void* handle = Open();
  Function<> start{handle, "nvmlInit_v2"};
  Function<> stop{handle, "nvmlShutdown"};
  Function<unsigned*> count{handle, "nvmlDeviceGetCount_v2"};
  Function<unsigned, Device*> by_index{handle, "nvmlDeviceGetHandleByIndex_v2"};
  Function<const char*, Device*> by_uuid{handle, "nvmlDeviceGetHandleByUUID"};
  Function<Device, char*, unsigned> uuid{handle, "nvmlDeviceGetUUID"};
  Function<Device, Utilization*> utilization{handle, "nvmlDeviceGetUtilizationRates"};
  Function<Device, Memory*> memory{handle, "nvmlDeviceGetMemoryInfo"};
};

Nvml::Nvml() : library_(std::make_unique<Library>()) {
  if (const int code = library_->start(); code != 0) {
    throw Error(std::format("NVML does not start (error {}); try `nvidia-smi`", code));
  }
}

Nvml::~Nvml() { library_->stop(); }

v1::Gpu Nvml::Read(const std::string& name) const {
  v1::Gpu usage;
  usage.set_name(name);
  Device device = library_->Find(name);
  if (device == nullptr) return usage;
  if (Utilization rates; library_->utilization(device, &rates) == 0) {
    usage.set_utilization(rates.gpu_percent / 100.0);
  }
  if (Memory memory; library_->memory(device, &memory) == 0) {
    usage.set_memory_used_bytes(memory.used);
    usage.set_memory_size_bytes(memory.total);
  }
  return usage;
}

}  // namespace ablate
