#include "server/service/folder_files.h"

#include <format>
#include <string>
#include <system_error>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/ownership.h"
#include "common/rpc/connect_file.h"
#include "server/metrics/exporter.h"
#include "server/security/tokens.h"
#include "server/store/folder.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

bool HasOwnMetricsFile(const fs::path& dir) {
  const std::string address = MetricsAddress(dir);
  return !address.empty() &&
         ReadFile(dir / kMetricsFile) == std::format("[{{\"targets\":[{}]}}]\n", DumpJson(address));
}

bool FileHolds(const fs::path& file, const std::string& text) {
  return !text.empty() && fs::exists(file) && ReadFile(file).find(text) != std::string::npos;
}

// A copy of another coordinator's is not.
bool IsOwnConnectFile(const fs::path& dir, const fs::path& file, Role role) {
  const fs::path token = dir / "secrets" / std::format("{}.token", RoleName(role));
  try {
    const ConnectInfo info = ReadConnectFile(file);
    const bool revoked = !fs::exists(token) && fs::exists(dir / kDatabaseFile);
    return revoked || FileHolds(token, info.token) ||
           FileHolds(dir / "secrets/tls.pem", info.certificate);
  } catch (const BadInput&) {
    return false;
  }
}

}  // namespace

void RefuseOthersFiles(const fs::path& dir, bool serves_metrics) {
  if (serves_metrics && !HasOwnMetricsFile(dir)) RefuseIfPresent(dir / kMetricsFile);
  for (const Role role : kRoles) {
    const fs::path file = ConnectFileIn(dir, role);
    if (!IsOwnConnectFile(dir, file, role)) RefuseIfPresent(file);
  }
}

fs::path ConnectFileIn(const fs::path& dir, Role role) {
  return dir /
         (role == Role::kOwner ? "connect.json" : std::format("connect-{}.json", RoleName(role)));
}

void RemoveMetricsFile(const fs::path& dir) {
  std::error_code ignored;  // One that stays only names a port where nothing answers.
  if (HasOwnMetricsFile(dir)) fs::remove(dir / kMetricsFile, ignored);
}

}  // namespace ablate::server
