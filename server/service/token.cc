#include "server/service/token.h"

#include <grpcpp/server_context.h>

#include <format>

#include "common/rpc/artifacts.h"
#include "server/coordinator/errors.h"
#include "server/coordinator/log.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

// A message travels as metadata, of which gRPC takes 8 KiB, with up to three bytes for one.
grpc::Status StatusOf(grpc::StatusCode code, const std::exception& error) {
  return {code, Abridged(error.what(), 2000)};
}

}  // namespace

grpc::Status Authorize(const Tokens& tokens, const grpc::ServerContextBase& context, Role needed) {
  const auto given = context.client_metadata().find("authorization");
  const std::optional<Role> held =
      given == context.client_metadata().end()
          ? std::nullopt
          : tokens.RoleOf({given->second.data(), given->second.size()});
  if (!held) {
    return {grpc::StatusCode::UNAUTHENTICATED,
            "send the token of a connect file as \"authorization: Bearer TOKEN\""};
  }
  if (Includes(*held, needed)) return grpc::Status::OK;
  return {grpc::StatusCode::PERMISSION_DENIED,
          std::format("this needs the {0} role, but the connect file has the {1} role; use "
                      "connect-{0}.json or connect.json from the coordinator's folder",
                      RoleName(needed), RoleName(*held))};
}

grpc::Status StatusOfCall(const std::function<void()>& call) {
  try {
    call();
    return grpc::Status::OK;
  } catch (const NotFound& error) {
    return StatusOf(grpc::StatusCode::NOT_FOUND, error);
  } catch (const BadInput& error) {
    return StatusOf(grpc::StatusCode::INVALID_ARGUMENT, error);
  } catch (const ShuttingDown& error) {
    return StatusOf(grpc::StatusCode::UNAVAILABLE, error);
  } catch (const StaleAttempt& error) {
    return StatusOf(grpc::StatusCode::ABORTED, error);
  } catch (const Cancelled& error) {
    return StatusOf(grpc::StatusCode::CANCELLED, error);
  } catch (const std::exception& error) {
    LogFailure(error);
    return StatusOf(grpc::StatusCode::INTERNAL, error);
  }
}

grpc::Status Serve(const Tokens& tokens, const grpc::ServerContextBase& context, Role needed,
                   const std::function<void()>& call) {
  const grpc::Status access = Authorize(tokens, context, needed);
  return access.ok() ? StatusOfCall(call) : access;
}

}  // namespace ablate::server
