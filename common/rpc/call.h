#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>

#include "common/rpc/link.h"

namespace ablate {

// One call of a service, with its token. Without a timeout, it is the channel's keepalives that end
// it if the coordinator is lost.
template <typename Stub>
class Call {
 public:
  Call(const Route& route, std::optional<std::chrono::milliseconds> timeout,
       const std::stop_token& stop = {})
      : info_(route.info),
        stop_(stop),
        stub_(route.channel),
        cancel_(stop, [this] { context_.TryCancel(); }) {
    PrepareCall(context_, info_, timeout);
  }

  Stub& stub() { return stub_; }
  grpc::ClientContext* context() { return &context_; }

  // Throws Cancelled if the call failed after a request to stop, and else as CheckCall does.
  void Check(const grpc::Status& status) const {
    if (!status.ok() && stop_.stop_requested()) throw Cancelled();
    CheckCall(status, info_);
  }

  // For a stream that has ended before its time.
  [[noreturn]] void Fail(const grpc::Status& status) const {
    Check(status);
    throw Error("the server at " + info_.address + " ended a transfer early");
  }

 private:
  const ConnectInfo info_;
  const std::stop_token stop_;
  Stub stub_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
};

// Makes a call with one request and one response, once.
template <typename Stub, typename Request, typename Response>
Response Ask(Link& link,
             grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
             const Request& request, std::chrono::milliseconds timeout,
             const std::stop_token& stop = {}) {
  return link.Use([&](const Route& route) {
    Call<Stub> call(route, timeout, stop);
    Response response;
    call.Check((call.stub().*method)(call.context(), request, &response));
    return response;
  });
}

}  // namespace ablate
