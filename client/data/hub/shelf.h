#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/data/hub/catalog.h"

namespace ablate::hub {

struct RemoteFile {
  std::string name;  // In the source's folder. It passes IsPlainName.
  int64_t bytes = 0;
  // In hexadecimal: the SHA-256 of a file in large-file storage, or else its git blob id.
  std::string digest;
};

// All of a source's files at one commit, sorted by name.
struct Listing {
  std::string commit;
  std::vector<RemoteFile> files;
};

inline constexpr size_t kSha1Digits = 40;
inline constexpr size_t kSha256Digits = 64;

// Whether the name is safe in a path, a URL and a terminal as it is.
bool IsPlainName(std::string_view name);

// The files that answer a request. Of a corpus they are the first that hold its share of the bytes,
// so a larger amount only adds files.
std::vector<RemoteFile> Select(const Listing& listing, const Request& request);

// Where fetched files lie in the cache. A source's first listing is kept, and decides from then on
// which files an amount means, whatever else is fetched and however the repository changes.
class Shelf {
 public:
  explicit Shelf(std::filesystem::path cache_dir) : cache_dir_(std::move(cache_dir)) {}

  const std::filesystem::path& cache_dir() const { return cache_dir_; }
  std::filesystem::path ListingFolder() const { return cache_dir_ / "listings"; }
  std::filesystem::path PathOf(const Source& source, const RemoteFile& file) const;

  // Nothing if none was kept. Throws Error if it is damaged.
  std::optional<Listing> KeptListing(const Source& source) const;
  void Keep(const Source& source, const Listing& listing) const;

  // Nothing unless every file is there at its full size.
  std::optional<std::vector<std::filesystem::path>> Find(const Request& request) const;

 private:
  std::filesystem::path ListingPath(const Source& source) const;

  std::filesystem::path cache_dir_;
};

}  // namespace ablate::hub
