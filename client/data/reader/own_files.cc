#include "client/data/reader/own_files.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <system_error>

#include "ablate/token_shard.h"
#include "common/base/cache_directory.h"
#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/base/text/file_format.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kLargestSecretBytes = 16'384;
constexpr size_t kApplicationIdOffset = 68;  // In the header of an SQLite file.

bool Holds(const fs::path& folder, std::string_view name) {
  std::error_code ignored;
  return fs::exists(folder / name, ignored);
}

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// A backup has the database alone.
bool IsRunsFolder(const fs::path& folder) {
  return Holds(folder, "coordinator.lock") || Holds(folder, "secrets/owner.token") ||
         FirstBytes(folder / "results.db", kApplicationIdOffset + 4).ends_with("ABLT");
}

// The keys of its manifest are sorted, and this one comes first.
bool IsBundleFolder(const fs::path& folder) {
  return FirstBytes(folder / "bundle.json", 64).find("\"ablate_bundle\"") != std::string::npos;
}

bool IsNamedByDigest(const std::string& name) { return IsHex(name.substr(0, 16), 16); }

}  // namespace

// By content, since a connect file is handed out and may have any name.
std::string_view SecretIn(const fs::path& file) {
  std::error_code is_no_file;
  if (fs::file_size(file, is_no_file) > kLargestSecretBytes) return {};
  if (IsAmong(file.filename().native(),
              {"owner.token", "user.token", "worker.token", "reader.token"})) {
    return "a token";
  }
  const std::string bytes = FirstBytes(file, kLargestSecretBytes);
  const auto has = [&](std::string_view text) { return bytes.find(text) != std::string::npos; };
  if (bytes.starts_with("-----BEGIN ") && has("PRIVATE KEY-----")) return "a private key";
  if (!has("\"token\"")) return {};
  const bool is_object = bytes.find('{') <= 3;  // After a byte-order mark.
  return is_object && has("\"address\"") && has("\"format\"") && !has("}\n{") ? "a connect file"
                                                                              : "";
}

void RefuseOwnFile(const OwnFile& file) {
  throw BadInput(file.path.string() + " is " + std::string(file.what) +
                 ", which is never read as text; name the corpus itself");
}

OwnFiles::OwnFiles(const fs::path& root) : root_(root.has_filename() ? root : root.parent_path()) {
  try {
    cache_ = DefaultCacheDirectory();
  } catch (const Error&) {
    return;  // Then there is none.
  }
}

OwnFiles::Kind OwnFiles::KindOf(const fs::path& folder) {
  const auto [entry, is_new] = kinds_.try_emplace(folder.native(), Kind::kOther);
  if (!is_new) return entry->second;
  std::error_code ignored;
  if (IsRunsFolder(folder)) {
    entry->second = Kind::kRuns;
  } else if (Holds(folder, "worker.lock") && Holds(folder, "worker.json")) {
    entry->second = Kind::kWorker;
  } else if (fs::equivalent(folder, cache_, ignored) || Holds(folder, "stamps/v1")) {
    entry->second = Kind::kCache;
  } else if (Holds(folder, kDatasetManifest) && Holds(folder, kTrainShard)) {
    entry->second = Kind::kDataset;
  } else if (IsBundleFolder(folder)) {
    entry->second = Kind::kBundle;
  }
  return entry->second;
}

bool OwnFiles::IsEntryOfOwnFolder(const fs::path& entry) {
  const fs::path folder = entry.parent_path();
  const std::string name = entry.filename();
  if (IsAmong(folder.filename().native(), {"datasets", "runs"}) && IsNamedByDigest(name)) {
    return KindOf(folder.parent_path()) != Kind::kOther;
  }
  switch (KindOf(folder)) {
    case Kind::kRuns:
      return name.starts_with("results.db") || name.ends_with(".lock") ||
             IsAmong(name, {"secrets", "metrics.json", "slurm", "worker", "server.log",
                            "worker.log", "scratch"});
    case Kind::kCache:
      return IsNamedByDigest(name) ||
             IsAmong(name, {"stamps", "evaluations", "checks", "listings", "tasks", "tokenizers"});
    default:
      return false;
  }
}

std::optional<OwnFile> OwnFiles::Find(const fs::path& path) {
  // In the order of Kind.
  constexpr std::array<std::string_view, 6> kNames = {
      "", "a runs folder", "a worker's folder", "ablate's cache", "a prepared dataset", "a bundle"};
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  for (fs::path folder = is_folder ? path : path.parent_path();
       folder.has_relative_path() && folder.native().size() >= root_.native().size();
       folder = folder.parent_path()) {
    if (!folder.has_filename()) continue;
    const Kind kind = KindOf(folder);
    if (kind == Kind::kCache || (kind != Kind::kOther && folder != root_)) {
      return OwnFile{folder, kNames.at(static_cast<size_t>(kind))};
    }
  }
  for (fs::path entry = fs::canonical(path, ignored); entry.has_relative_path();
       entry = entry.parent_path()) {
    if (IsEntryOfOwnFolder(entry)) return OwnFile{path, "part of a runs folder or of the cache"};
  }
  if (path.extension() == ".ablate" &&
      path.filename().native().starts_with("events.out.tfevents.")) {
    return OwnFile{path, "a file of `ablate curves`"};
  }
  if (const std::string_view secret = is_folder ? "" : SecretIn(path); !secret.empty()) {
    return OwnFile{path, secret};
  }
  return std::nullopt;
}

}  // namespace ablate
