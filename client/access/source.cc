#include "client/access/source.h"

#include <cstdlib>
#include <format>
#include <memory>

#include "client/access/connection.h"
#include "common/rpc/channel.h"
#include "server/store/query.h"

namespace ablate {

std::filesystem::path ConnectFileFromEnvironment() {
  const char* variable = std::getenv("ABLATE_CONNECT");
  return variable == nullptr ? "" : variable;
}

Source ResolveSource(const Source& given) {
  if (!given.connect_file.empty() && !given.dir.empty()) {
    throw BadInput("give --connect or --dir, not both");
  }
  if (!given.connect_file.empty() || !given.dir.empty()) return given;
  if (auto file = ConnectFileFromEnvironment(); !file.empty()) return {.connect_file = file};
  if (std::filesystem::is_directory(kDefaultDirectory)) return {.dir = kDefaultDirectory};
  throw BadInput(
      std::format("there is no ./{} here; name a coordinator with --connect FILE or "
                  "ABLATE_CONNECT, or its folder with --dir DIR",
                  kDefaultDirectory));
}

std::filesystem::path ConnectFileOf(const Source& given) {
  const Source source = ResolveSource(given);
  if (source.dir.empty()) return source.connect_file;
  std::filesystem::path file = source.dir / kConnectFileName;
  if (!std::filesystem::exists(file)) {
    throw BadInput(
        std::format("{0}: no coordinator runs there; start one with `ablate server --dir {0}`",
                    source.dir.string()));
  }
  return file;
}

Reader OpenReader(const Source& given) {
  const Source source = ResolveSource(given);
  if (!source.dir.empty()) {
    return [folder = std::make_shared<server::FolderReader>(source.dir)](
               std::string_view sql, const std::vector<Value>& parameters) {
      return folder->Query(sql, parameters);
    };
  }
  return [connection = std::make_shared<Connection>(source.connect_file)](
             std::string_view sql, const std::vector<Value>& parameters) {
    try {
      return connection->Query(sql, parameters);
    } catch (const Unreachable& error) {
      throw Unreachable(
          std::format("{}\nWith --dir DIR, this command needs no coordinator.", error.what()));
    }
  };
}

}  // namespace ablate
