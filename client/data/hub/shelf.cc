#include "client/data/hub/shelf.h"

#include <algorithm>
#include <format>
#include <utility>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/format_version.h"
#include "common/base/json.h"
#include "common/base/strings.h"

namespace ablate::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kListingVersion = 1;
constexpr size_t kLongestName = 150;  // Leaves room for what a partial file's name adds.

// A kept listing counts only for the entry of the catalog that it was made from.
std::string OriginOf(const Source& source) {
  return std::format("{}@{}/{}/{}", source.repository, source.revision, source.folder,
                     source.files);
}

std::string_view FolderOf(Kind kind) {
  return kind == Kind::kCorpus ? "corpora" : kind == Kind::kTokenizer ? "tokenizers" : "tasks";
}

}  // namespace

bool IsPlainName(std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '-' || c == '_';
  };
  return !name.empty() && name.size() <= kLongestName && name.front() != '.' &&
         std::ranges::all_of(name, is_plain);
}

std::vector<RemoteFile> Select(const Listing& listing, const Request& request) {
  if (!request.source->has_parts()) return listing.files;
  // Whole numbers, so that every machine stops at the same file.
  __int128 total = 0;
  for (const RemoteFile& file : listing.files) total += file.bytes;
  std::vector<RemoteFile> files;
  __int128 taken = 0;
  for (const RemoteFile& file : listing.files) {
    files.push_back(file);
    taken += file.bytes;
    if (taken * request.source->tokens >= total * request.tokens) break;
  }
  return files;
}

fs::path Shelf::PathOf(const Source& source, const RemoteFile& file) const {
  fs::path path = cache_dir_ / FolderOf(source.kind) / source.name;
  if (source.kind == Kind::kTask) return path.replace_extension(fs::path(file.name).extension());
  return path / file.name;
}

std::optional<Listing> Shelf::KeptListing(const Source& source) const {
  const fs::path path = ListingPath(source);
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return std::nullopt;
  const Json kept = Json::parse(ReadFile(path), nullptr, /*allow_exceptions=*/false);
  RefuseNewerFormat(kept, "version", kListingVersion, path.string());
  try {
    if (!kept.is_object()) throw Error("it is no JSON object");
    if (kept.at("version") != kListingVersion) throw Error("its version is unknown");
    if (kept.at("origin") != OriginOf(source)) return std::nullopt;
    Listing listing{.commit = kept.at("commit")};
    for (const Json& entry : kept.at("files")) {
      const RemoteFile file{entry.at("name"), entry.at("bytes"), entry.at("digest")};
      if (!IsPlainName(file.name) ||
          !(IsHex(file.digest, kSha256Digits) || IsHex(file.digest, kSha1Digits))) {
        throw Error("a file's name or digest is malformed");
      }
      listing.files.push_back(file);
    }
    if (listing.files.empty()) throw Error("it lists no files");
    return listing;
  } catch (const std::exception& error) {
    throw Error(std::format("{} is damaged ({}); remove it, and fetch {} again", path.string(),
                            error.what(), source.name));
  }
}

void Shelf::Keep(const Source& source, const Listing& listing) const {
  Json files = Json::array();
  for (const RemoteFile& file : listing.files) {
    files.push_back({{"name", file.name}, {"bytes", file.bytes}, {"digest", file.digest}});
  }
  const Json kept = {{"version", kListingVersion},
                     {"origin", OriginOf(source)},
                     {"commit", listing.commit},
                     {"files", files}};
  fs::create_directories(ListingPath(source).parent_path());
  WriteFileAtomically(ListingPath(source), DumpJson(kept, 1) + "\n");
}

std::optional<std::vector<fs::path>> Shelf::Find(const Request& request) const {
  const std::optional<Listing> listing = KeptListing(*request.source);
  if (!listing) return std::nullopt;
  std::vector<fs::path> paths;
  for (const RemoteFile& file : Select(*listing, request)) {
    std::error_code ignored;
    paths.push_back(PathOf(*request.source, file));
    if (std::cmp_not_equal(fs::file_size(paths.back(), ignored), file.bytes)) return std::nullopt;
  }
  return paths;
}

fs::path Shelf::ListingPath(const Source& source) const {
  return ListingFolder() / FolderOf(source.kind) / std::format("{}.json", source.name);
}

}  // namespace ablate::hub
