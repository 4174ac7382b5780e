#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/coordinator/coordinator.h"
#include "server/service/token.h"

namespace ablate::server {

// Serves a call of gRPC's callback API, so that it holds no thread while it waits. If the caller
// has the role, `ask` checks the request and hands the coordinator a Reply<Result>, and `fill`
// later makes the response from the result.
template <typename Result>
grpc::ServerUnaryReactor* ServeDeferred(const Tokens& tokens, grpc::CallbackServerContext& context,
                                        Role needed, const auto& ask, auto fill) {
  grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
  const grpc::Status refusal = Serve(tokens, context, needed, [&] {
    ask(Coordinator::Reply<Result>([reactor, fill](const std::function<Result()>& answer) {
      reactor->Finish(StatusOfCall([&] { fill(answer()); }));
    }));
  });
  if (!refusal.ok()) reactor->Finish(refusal);
  return reactor;
}

}  // namespace ablate::server
