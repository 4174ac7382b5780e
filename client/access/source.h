#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "common/base/table.h"

namespace ablate {

inline constexpr std::string_view kDefaultDirectory = "ablate-runs";
inline constexpr std::string_view kConnectFileName = "connect.json";

// Where a command finds its runs: --connect or --dir. With neither, it is ABLATE_CONNECT, or else
// ./ablate-runs if that exists.
struct Source {
  std::filesystem::path connect_file;
  std::filesystem::path dir;
};

// ABLATE_CONNECT, or empty.
std::filesystem::path ConnectFileFromEnvironment();

// Returns a source with exactly one of its paths set, or throws BadInput.
Source ResolveSource(const Source& given);

// The file through which to reach the source's coordinator. Throws BadInput if there is none.
std::filesystem::path ConnectFileOf(const Source& given);

// Runs one read-only statement on the views, with values for ?1, ?2 and so on.
using Reader = std::function<Table(std::string_view sql, const std::vector<Value>& parameters)>;

// Reads a folder's database directly, and otherwise asks the coordinator.
Reader OpenReader(const Source& given);

}  // namespace ablate
