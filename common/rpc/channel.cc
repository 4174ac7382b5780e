#include "common/rpc/channel.h"

#include <absl/log/globals.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <cstdlib>
#include <format>

#include "common/rpc/keepalive.h"

namespace ablate {

void UseSystemResolver() { setenv("GRPC_DNS_RESOLVER", "native", /*replace=*/0); }

void SilenceGrpcNotes() {
  if (std::getenv("GRPC_VERBOSITY") != nullptr) return;
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
}

std::shared_ptr<grpc::Channel> OpenChannel(const ConnectInfo& info) {
  SilenceGrpcNotes();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 800);
  // Otherwise a new channel inherits the back-off of an older one to the same address.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A poll's reply has a spec for each slot, and long fixed texts can take that past 4 MiB.
  arguments.SetMaxReceiveMessageSize(256 << 20);
  for (const auto& [name, value] : kKeepaliveArguments) arguments.SetInt(name, value);
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (!info.certificate.empty()) {
    arguments.SetSslTargetNameOverride(kCoordinatorName);
    credentials = grpc::SslCredentials({.pem_root_certs = info.certificate});
  }
  // With the scheme, a host that is named like one ("unix") is still a host.
  return grpc::CreateCustomChannel("dns:///" + info.address, credentials, arguments);
}

void PrepareCall(grpc::ClientContext& context, const ConnectInfo& info,
                 std::optional<std::chrono::milliseconds> timeout) {
  context.AddMetadata("authorization", "Bearer " + info.token);
  if (timeout) context.set_deadline(std::chrono::system_clock::now() + *timeout);
}

void CheckCall(const grpc::Status& status, const ConnectInfo& info) {
  // gRPC has no code for it, and quotes OpenSSL.
  if (status.error_code() == grpc::StatusCode::UNAVAILABLE &&
      status.error_message().find("certificate verify failed") != std::string::npos) {
    throw BadInput(
        std::format("the server at {} does not have the certificate of the connect file, so the "
                    "token was not sent; use a connect file from that coordinator's folder",
                    info.address));
  }
  switch (status.error_code()) {
    case grpc::StatusCode::OK:
      return;
    case grpc::StatusCode::INVALID_ARGUMENT:
      throw Rejected(status.error_message());
    case grpc::StatusCode::NOT_FOUND:
      throw BadInput(status.error_message());
    case grpc::StatusCode::PERMISSION_DENIED:
      throw Forbidden(status.error_message());
    case grpc::StatusCode::ABORTED:
      throw StaleAttempt(status.error_message());
    case grpc::StatusCode::UNAUTHENTICATED:
      throw BadInput(
          std::format("the coordinator at {} refused the token; use the connect.json in its folder",
                      info.address));
    case grpc::StatusCode::UNAVAILABLE:
    case grpc::StatusCode::DEADLINE_EXCEEDED:
    case grpc::StatusCode::CANCELLED:
      throw Unreachable(
          std::format("the coordinator at {} does not answer; check that `ablate server` runs ({})",
                      info.address, status.error_message()));
    case grpc::StatusCode::UNIMPLEMENTED:
      throw Error(
          std::format("the server at {} does not know this call; it is an older ablate or "
                      "another program",
                      info.address));
    default:
      throw Error(
          std::format("the coordinator at {} failed: {}", info.address, status.error_message()));
  }
}

}  // namespace ablate
