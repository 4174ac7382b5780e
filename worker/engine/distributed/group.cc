#include "worker/engine/distributed/group.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <format>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#ifdef ABLATE_CUDA
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include "common/base/checksum.h"
#include "worker/engine/distributed/addresses.h"
#include "worker/engine/runtime/failure.h"

namespace ablate {
namespace {

c10::intrusive_ptr<c10d::Store> OpenStore(const AttemptSpec& spec,
                                          std::chrono::milliseconds timeout,
                                          const std::function<void(int)>& on_listening) {
  c10d::TCPStoreOptions options;
  options.port = spec.rendezvous_port;
  options.timeout = timeout;
  options.waitWorkers = false;
  if (spec.rank == 0) {
    // Left to itself, the store would listen on every interface.
    const Listener listener = ListenAt(spec.rendezvous_host);
    options.isServer = true;
    options.port = listener.port;
    options.masterListenFd = dup(listener.socket.get());
    on_listening(options.port);
  }
  return c10::make_intrusive<c10d::PrefixStore>(
      std::format("{:x}/attempt-{}", Checksum(Serialize(spec.run)), spec.attempt),
      c10::make_intrusive<c10d::TCPStore>(spec.rendezvous_host, options));
}

c10::intrusive_ptr<c10d::Backend> OpenBackend(const AttemptSpec& spec,
                                              [[maybe_unused]] at::Device device,
                                              std::chrono::milliseconds timeout,
                                              const c10::intrusive_ptr<c10d::Store>& store) {
  const std::string own_address = AddressTowards(spec.rendezvous_host);
#ifdef ABLATE_CUDA
  if (device.is_cuda()) {
    setenv("NCCL_SOCKET_IFNAME", ("=" + InterfaceOf(own_address)).c_str(), /*overwrite=*/0);
    // So that wait() throws NCCL's error, where a watchdog would abort the process some time later.
    setenv("TORCH_NCCL_BLOCKING_WAIT", "1", /*overwrite=*/1);
    const auto options = c10d::ProcessGroupNCCL::Options::create();
    options->timeout = timeout;
    return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, spec.rank, spec.execution.ranks,
                                                       options);
  }
#endif
  const auto options = c10d::ProcessGroupGloo::Options::create(timeout);
  options->devices.push_back(c10d::ProcessGroupGloo::createDeviceForHostname(own_address));
  return c10::make_intrusive<c10d::ProcessGroupGloo>(store, spec.rank, spec.execution.ranks,
                                                     options);
}

template <typename Call>
auto WithPeers(const Call& call) {
  try {
    return call();
  } catch (const std::exception& error) {
    if (!BlamesPeer(error)) throw;
    throw PeerLost(std::format("lost another rank: {}", MessageOf(error)));
  }
}

class C10dGroup : public Group {
 public:
  explicit C10dGroup(c10::intrusive_ptr<c10d::Backend> backend)
      : Group(backend->getRank(), backend->getSize()), backend_(std::move(backend)) {}

  ~C10dGroup() override { backend_->shutdown(); }

  void Broadcast(const at::Tensor& tensor) override {
    std::vector<at::Tensor> tensors = {tensor};
    WithPeers([&] { backend_->broadcast(tensors)->wait(); });
  }

  void StartSum(const at::Tensor& tensor) override {
    std::vector<at::Tensor> tensors = {tensor};
    WithPeers([&] { started_.push_back(backend_->allreduce(tensors)); });
  }

  void FinishSums() override {
    for (const auto& work : std::exchange(started_, {})) WithPeers([&] { work->wait(); });
  }

 private:
  c10::intrusive_ptr<c10d::Backend> backend_;
  std::vector<c10::intrusive_ptr<c10d::Work>> started_;
};

}  // namespace

bool BlamesPeer(const std::exception& error) {
  // NCCL has one class for all, such as a small /dev/shm, a memlock limit or a lack of memory.
  if (dynamic_cast<const c10::DistBackendError*>(&error)) {
    constexpr auto kPhrases = std::to_array<std::string_view>(
        {"ncclRemoteError", "remote process exited", "operation timeout", "Connection closed",
         "Connection reset", "Connection refused", "Connection timed out", "No route to host",
         "Broken pipe", "store->get("});
    return std::ranges::any_of(kPhrases, [message = MessageOf(error)](std::string_view phrase) {
      return message.find(phrase) != std::string::npos;
    });
  }
  // Gloo reports a closed connection by a runtime_error whose class LibTorch does not export.
  return dynamic_cast<const c10::DistError*>(&error) ||
         (dynamic_cast<const std::runtime_error*>(&error) && !dynamic_cast<const Error*>(&error));
}

std::unique_ptr<Group> JoinGroup(const AttemptSpec& spec, at::Device device,
                                 std::chrono::milliseconds timeout,
                                 const std::function<void(int)>& on_listening) {
  return std::make_unique<C10dGroup>(WithPeers(
      [&] { return OpenBackend(spec, device, timeout, OpenStore(spec, timeout, on_listening)); }));
}

}  // namespace ablate
