#include "worker/agent/coordinator_link.h"

#include "ablate/v1/worker_service.grpc.pb.h"
#include "ablate/version.h"
#include "common/rpc/call.h"
#include "worker/agent/route.h"

namespace ablate {
namespace {

using Stub = v1::WorkerService::Stub;

constexpr std::chrono::seconds kCallTimeout{10};
// Leaving is a courtesy: without it, the lease ends.
constexpr std::chrono::seconds kLeaveTimeout{2};

// 0 if that cannot be told.
int64_t FreeBytesAt(const std::filesystem::path& dir) {
  std::error_code failure;
  const std::filesystem::space_info space = std::filesystem::space(dir, failure);
  return failure ? 0 : static_cast<int64_t>(space.available);
}

Assignment FromWire(const v1::Assignment& wire, const std::string& coordinator_host) {
  return {
      .id = {wire.id().run(), wire.id().attempt(), wire.id().rank()},
      .slot = wire.slot(),
      .spec = wire.spec(),
      .execution = wire.execution(),
      .dataset_dir = wire.dataset_dir(),
      .run_dir = wire.run_dir(),
      .rendezvous_host = wire.rendezvous_host().empty() ? coordinator_host : wire.rendezvous_host(),
      .rendezvous_port = wire.rendezvous_port(),
      .stop = wire.stop(),
      .evaluations = {wire.evaluations().begin(), wire.evaluations().end()},
      .model = wire.model()};
}

}  // namespace

template <typename Request>
Request CoordinatorLink::Signed() const {
  Request request;
  request.set_worker(identity_.id);
  request.set_incarnation(identity_.incarnation);
  return request;
}

PollAnswer CoordinatorLink::Poll(const PollQuery& query, const std::stop_token& stop) {
  auto request = Signed<v1::PollRequest>();
  request.set_device_model(profile_.slots.model);
  request.set_host(identity_.host);
  request.set_slots(profile_.slots.count);
  request.set_device(profile_.slots.device());
  request.mutable_gpus()->Assign(profile_.slots.gpus.begin(), profile_.slots.gpus.end());
  request.set_threads_per_slot(profile_.slots.threads);
  request.set_draining(query.draining);
  request.set_known_revision(query.known_revision);
  request.set_wait_ms(static_cast<int32_t>(query.wait.count()));
  request.set_allows_code(profile_.allows_code);
  request.set_free_bytes(FreeBytesAt(profile_.dir));
  request.set_allocation(profile_.allocation);
  request.set_version(std::string(ProductVersion()));
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  request.set_clock_ms(std::chrono::floor<std::chrono::milliseconds>(now).count());
  v1::PollResponse response;
  std::string host;
  link_.Use([&](const Route& route) {
    host = HostOfAddress(route.info.address);
    if (std::exchange(polled_on_, route.channel).lock() != route.channel) {
      own_address_ = OwnAddressToward(host);
    }
    request.set_address(own_address_);
    Call<Stub> call(route, query.wait + kCallTimeout, stop);
    call.Check(call.stub().Poll(call.context(), request, &response));
  });

  PollAnswer answer{.revision = response.revision(),
                    .lease = std::chrono::milliseconds(response.lease_ms())};
  for (const v1::Assignment& wire : response.assignments()) {
    answer.assignments.push_back(FromWire(wire, host));
  }
  return answer;
}

Delivery CoordinatorLink::Report(const RankId& id, const Batch& batch,
                                 const std::stop_token& stop) {
  auto request = Signed<v1::ReportRequest>();
  request.mutable_id()->set_run(id.run);
  request.mutable_id()->set_attempt(id.attempt);
  request.mutable_id()->set_rank(id.rank);
  request.set_first_event(batch.first_event);
  for (const std::string& event : batch.events) request.add_events(event);
  request.set_log_offset(batch.log_offset);
  request.set_log(batch.log);
  const auto response = Ask(link_, &Stub::Report, request, kCallTimeout, stop);
  return {response.stale(), std::chrono::milliseconds(response.interval_ms())};
}

void CoordinatorLink::Leave() {
  Ask(link_, &Stub::Leave, Signed<v1::LeaveRequest>(), kLeaveTimeout);
}

}  // namespace ablate
