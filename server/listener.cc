#include "server/listener.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include <cerrno>
#include <format>
#include <optional>

#include "ablate/version.h"
#include "common/base/error.h"
#include "common/rpc/connect_file.h"
#include "common/rpc/keepalive.h"
#include "server/artifacts/artifact_service.h"
#include "server/coordinator/log.h"
#include "server/metrics/exporter.h"
#include "server/security/certificate.h"
#include "server/security/endpoint.h"
#include "server/service/folder_files.h"
#include "server/service/services.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

// For replies that are on their way. Any other call is cancelled, and safe to repeat.
constexpr std::chrono::milliseconds kShutdownGrace{200};

// Where the last coordinator on this folder listened, if that is known.
std::string EarlierAddress(const Folder& folder) {
  try {
    return ReadConnectFile(folder.connect_file()).address;
  } catch (const BadInput&) {
    return "";
  }
}

std::optional<Endpoint> MetricsEndpoint(const ServerOptions& options, const Folder& folder) {
  if (options.metrics.empty()) return std::nullopt;
  return ChooseMetricsEndpoint(options.metrics, folder.path());
}

// A folder that only its owner can enter.
fs::path MakeSecretsFolder(const Folder& folder) {
  fs::path dir = folder.path() / "secrets";
  if (mkdir(dir.c_str(), 0700) != 0 && errno != EEXIST) ThrowSystemError("create", dir);
  return dir;
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Identity& identity) {
  if (identity.key.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({identity.key, identity.certificate});
  return grpc::SslServerCredentials(options);
}

// connect.json comes last, so that whoever waits for it finds the others too.
void WriteConnectFiles(const Folder& folder, const Tokens& tokens, ConnectInfo info) {
  static_assert(kRoles.back() == Role::kOwner);
  for (const Role role : kRoles) {
    info.token = tokens.Of(role);
    info.role = RoleName(role);
    WriteConnectFile(ConnectFileIn(folder.path(), role), info);
  }
}

}  // namespace

// In the order in which they are made: what may be refused comes before what writes.
struct Listener::Parts {
  explicit Parts(const ServerOptions& options)
      : folder(options.dir),
        endpoint(ChooseEndpoint(options.listen, EarlierAddress(folder))),
        metrics_endpoint(MetricsEndpoint(options, folder)),
        coordinator(folder, {.lease = options.lease,
                             .only_sweep = options.only_sweep,
                             .elastic = !options.slurm.empty()}),
        secrets(MakeSecretsFolder(folder)),
        tokens(secrets),
        identity(options.plaintext ? Identity() : LoadIdentity(secrets)),
        datasets(folder.datasets()) {}

  ~Parts() {
    if (server) server->GetHealthCheckService()->Shutdown();
    exporter.reset();
    coordinator.Stop();
    if (server) server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  }

  Folder folder;
  Endpoint endpoint;
  std::optional<Endpoint> metrics_endpoint;
  Coordinator coordinator;
  fs::path secrets;
  Tokens tokens;
  Identity identity;  // Empty for plain text.
  Datasets datasets;
  Backend backend{folder, datasets, coordinator, tokens};
  std::unique_ptr<grpc::Service> sweep_service = MakeSweepService(backend);
  std::unique_ptr<grpc::Service> worker_service = MakeWorkerService(backend);
  std::unique_ptr<grpc::Service> artifact_service = MakeArtifactService(backend);
  std::unique_ptr<grpc::Service> monitor_service = MakeMonitorService(backend);
  std::unique_ptr<grpc::Server> server;
  std::optional<Exporter> exporter;
};

Listener::Listener(const ServerOptions& options) {
  if (std::error_code absent; fs::is_directory(options.dir, absent)) {
    RefuseOthersFiles(options.dir, !options.metrics.empty());
  }
  parts_ = std::make_unique<Parts>(options);
  const Endpoint& endpoint = parts_->endpoint;
  const std::string wanted = std::format("{}:{}", endpoint.bind_host, endpoint.port);
  int port = 0;
  // Neither takes a token: probes have none, and the protos are no secret.
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  // With it, a second server could share the port and silently take half the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  for (const auto& [name, value] : kKeepaliveArguments) builder.AddChannelArgument(name, value);
  builder.AddListeningPort(wanted, CredentialsOf(parts_->identity), &port);
  builder.RegisterService(parts_->sweep_service.get());
  builder.RegisterService(parts_->worker_service.get());
  builder.RegisterService(parts_->artifact_service.get());
  builder.RegisterService(parts_->monitor_service.get());
  parts_->server = builder.BuildAndStart();
  if (!parts_->server) throw Error(std::format("cannot listen on {}; try another port", wanted));

  if (parts_->metrics_endpoint) {
    parts_->exporter.emplace(*parts_->metrics_endpoint, parts_->coordinator, parts_->folder.path());
  } else {
    RemoveMetricsFile(parts_->folder.path());
  }
  WriteConnectFiles(parts_->folder, parts_->tokens,
                    {.address = std::format("{}:{}", endpoint.public_host, port),
                     .certificate = parts_->identity.certificate});
  Log(std::format("ablate {} is listening on {}:{}; connect with {}", ProductVersion(),
                  endpoint.bind_host, port, parts_->folder.connect_file().string()));
  if (options.plaintext && !endpoint.loopback) {
    Log(
        std::format("warning: calls to {}:{} travel as plain text, the token too; use a network "
                    "that you trust",
                    endpoint.public_host, port));
  }
}

Listener::~Listener() = default;

Coordinator& Listener::coordinator() const { return parts_->coordinator; }

}  // namespace ablate::server
