#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "common/base/error.h"
#include "common/rpc/connect_file.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace ablate {

// The coordinator did not answer. Calls are safe to repeat, so the caller may try again.
class Unreachable : public Error {
 public:
  using Error::Error;
};

// The coordinator will never accept this request, however often it is sent.
class Rejected : public BadInput {
 public:
  using BadInput::BadInput;
};

// The coordinator knows the token, but its role does not allow the call.
class Forbidden : public BadInput {
 public:
  using BadInput::BadInput;
};

class Cancelled : public Error {
 public:
  Cancelled() : Error("the transfer was cancelled") {}
};

// The attempt has ended, or is not this worker's. Nothing was stored.
class StaleAttempt : public Error {
 public:
  using Error::Error;
};

struct Route {
  ConnectInfo info;
  std::shared_ptr<grpc::Channel> channel;
};

// Has gRPC look up host names as other programs do, since its own resolver knows only DNS and
// /etc/hosts. It must come before the first thread is started.
void UseSystemResolver();

// gRPC writes a note to standard error for each failed handshake, on both ends. This leaves its
// warnings and errors alone, and everything if GRPC_VERBOSITY is set.
void SilenceGrpcNotes();

// A channel that speaks TLS if `info` has a certificate, ignores proxy variables, notices a lost
// peer and reconnects within a second.
std::shared_ptr<grpc::Channel> OpenChannel(const ConnectInfo& info);

// Gives a call its token and, unless its length is unbounded, a deadline.
void PrepareCall(grpc::ClientContext& context, const ConnectInfo& info,
                 std::optional<std::chrono::milliseconds> timeout = {});

// Unless `status` is OK, throws BadInput (a refused argument, name, token, role or certificate),
// StaleAttempt, Unreachable or Error.
void CheckCall(const grpc::Status& status, const ConnectInfo& info);

}  // namespace ablate
