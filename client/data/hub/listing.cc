#include "client/data/hub/listing.h"

#include <fnmatch.h>

#include <format>
#include <map>
#include <set>

#include "common/base/json.h"
#include "common/base/strings.h"

namespace ablate::hub {
namespace {

constexpr size_t kLargestPageBytes = 64 << 20;
constexpr size_t kMostPages = 1000;
constexpr int64_t kLargestFileBytes = int64_t{1} << 40;

bool IsModel(const Source& source) { return source.kind == Kind::kTokenizer; }

// With a closing slash, unless it is empty.
std::string FolderOf(const Source& source) {
  return source.folder.empty() ? "" : std::format("{}/", source.folder);
}

Url ApiUrl(const Source& source, std::string_view call, const Http& http) {
  return http.UrlOf(std::format("api/{}/{}/{}", IsModel(source) ? "models" : "datasets",
                                source.repository, call));
}

// Returns the next page's URL, if there is one.
std::optional<Url> ReadPage(const Url& url, Http& http, Retries& retries, Json& page) {
  std::string body;
  std::optional<Url> next;
  retries.Run([&] {
    body.clear();
    next = http.Get(url, 0, [&](int64_t /*position*/, std::string_view bytes) {
      if (body.size() > kLargestPageBytes) throw Error(url.shown + " sends a page without end");
      body += bytes;
    });
    try {
      page = ParseJson(body, url.shown);
    } catch (const BadInput&) {
      throw PassingError(url.shown + " does not answer in JSON, as the Hub does");
    }
  });
  retries.Advanced();
  return next;
}

std::string CommitOf(const Source& source, Http& http, Retries& retries) {
  if (IsHex(source.revision, kSha1Digits)) return std::string(source.revision);
  const Url url = ApiUrl(source, std::format("revision/{}", source.revision), http);
  Json info;
  ReadPage(url, http, retries, info);
  std::string commit = info.at("sha");
  if (!IsHex(commit, kSha1Digits)) throw Error(url.shown + " names no commit; check HF_ENDPOINT");
  return commit;
}

// Nothing for an entry that is not one of the source's files.
std::optional<RemoteFile> FileOf(const Json& entry, const Source& source) {
  const std::string path = entry.at("path");
  const std::string folder = FolderOf(source);
  if (entry.at("type") != "file" || !path.starts_with(folder)) return std::nullopt;
  const std::string name = path.substr(folder.size());
  if (fnmatch(std::string(source.files).c_str(), name.c_str(), 0) != 0) return std::nullopt;
  const auto refuse = [&](std::string_view cause) {
    throw Error(std::format("the listing of {} has {}, {}", source.repository,
                            DumpJson(path.substr(0, 200)), cause));
  };
  if (!IsPlainName(name)) refuse("which is not a plain file name; check HF_ENDPOINT");

  // The blob id of a large file is that of the pointer to it.
  const bool is_large = entry.contains("lfs") && !entry.at("lfs").is_null();
  const Json& stored = is_large ? entry.at("lfs") : entry;
  const Json& size = stored.at("size");
  if (!size.is_number_unsigned() || size.get<uint64_t>() > kLargestFileBytes) {
    refuse("with an impossible size; check HF_ENDPOINT");
  }
  RemoteFile file{name, size, stored.at("oid")};
  if (!IsHex(file.digest, is_large ? kSha256Digits : kSha1Digits)) {
    refuse("without a digest, which a gated repository hides; set HF_TOKEN to a token for it");
  }
  return file;
}

std::vector<RemoteFile> FilesAt(const std::string& commit, const Source& source, Http& http,
                                Retries& retries) {
  std::map<std::string, RemoteFile> by_name;
  std::set<std::string> pages;
  const std::string folder = source.folder.empty() ? "" : std::format("/{}", source.folder);
  std::optional<Url> url = ApiUrl(source, std::format("tree/{}{}", commit, folder), http);
  while (url) {
    if (!pages.insert(url->text).second || pages.size() > kMostPages) {
      throw Error(std::format("the pages of {} do not end; check HF_ENDPOINT", url->shown));
    }
    Json page;
    url = ReadPage(*url, http, retries, page);
    for (const Json& entry : page.get_ref<const Json::array_t&>()) {
      if (const std::optional<RemoteFile> file = FileOf(entry, source)) by_name[file->name] = *file;
    }
  }
  std::vector<RemoteFile> files;
  files.reserve(by_name.size());
  for (const auto& [name, file] : by_name) files.push_back(file);
  return files;
}

}  // namespace

Listing ListSource(const Source& source, Http& http, Retries retries) {
  Listing listing;
  try {
    listing.commit = CommitOf(source, http, retries);
    listing.files = FilesAt(listing.commit, source, http, retries);
  } catch (const Json::exception& error) {
    throw Error(std::format("the listing of {} is not in the Hub's form ({}); check HF_ENDPOINT",
                            source.repository, error.what()));
  }
  if (listing.files.empty()) {
    throw Error(std::format(
        "{} has no file {}{}; check HF_ENDPOINT, or get the files elsewhere and name them by path",
        source.repository, FolderOf(source), source.files));
  }
  return listing;
}

Url UrlOfFile(const Source& source, const Listing& listing, const RemoteFile& file,
              const Http& http) {
  return http.UrlOf(std::format("{}{}/resolve/{}/{}{}", IsModel(source) ? "" : "datasets/",
                                source.repository, listing.commit, FolderOf(source), file.name));
}

}  // namespace ablate::hub
