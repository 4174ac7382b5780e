#include "client/data/hub/fetch.h"

#include <algorithm>
#include <format>
#include <utility>

#include "client/data/cache.h"
#include "client/data/hub/download.h"
#include "client/data/hub/listing.h"
#include "common/base/error.h"
#include "common/base/progress.h"

namespace ablate::hub {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSlowToCheckBytes = 100'000'000;

struct Missing {
  FetchedFile local;
  RemoteFile remote;
  Url url;
  int64_t partial_bytes = 0;
};

// It may be damaged, or the user's own. The new name is hidden, so that no corpus takes it in.
void SetAside(const fs::path& path, const LineSink& note) {
  fs::path kept;
  for (int number = 1; kept.empty() || fs::exists(fs::symlink_status(kept)); ++number) {
    kept = path.parent_path() / std::format(".{}.replaced-{}", path.filename().string(), number);
  }
  fs::rename(path, kept);
  note(std::format("Kept the earlier file as {}; remove it if you do not need it", kept.string()));
}

class Fetcher {
 public:
  explicit Fetcher(const FetchSettings& settings)
      : settings_(settings), shelf_(settings.cache_dir) {}

  std::vector<FetchedFile> Fetch(const std::vector<Request>& requests) {
    // Its folder stays empty: the lock is what counts.
    const StagingFolder turn(shelf_.cache_dir(), ".ablate-fetch",
                             [&] { settings_.note("Waiting for another fetch into this cache"); });
    for (const Request& request : requests) Add(request);
    if (!settings_.dry_run) DownloadMissing();
    return files_;
  }

 private:
  Retries Patience() const { return {settings_.retries, settings_.note}; }

  Listing ListingOf(const Source& source) {
    if (std::optional<Listing> kept = shelf_.KeptListing(source)) return *std::move(kept);
    Listing listing = ListSource(source, http_, Patience());
    // Nothing was fetched of this source before, so a file in its place is the user's.
    for (const RemoteFile& file : listing.files) {
      const fs::path path = shelf_.PathOf(source, file);
      if (fs::exists(path) && !Matches(path, file)) {
        throw BadInput(path.string() +
                       " was not fetched, and differs from the Hub's file; move it elsewhere, and "
                       "fetch again");
      }
    }
    if (!settings_.dry_run) shelf_.Keep(source, listing);
    return listing;
  }

  void Add(const Request& request) {
    const Source& source = *request.source;
    const Listing listing = ListingOf(source);
    for (const RemoteFile& file : Select(listing, request)) {
      const fs::path path = shelf_.PathOf(source, file);
      files_.push_back({&source, path, file.bytes, IsCached(path, file)});
      if (files_.back().was_cached) continue;
      std::error_code absent;
      const uintmax_t partial = fs::file_size(PartialPath(path, file), absent);
      missing_.push_back({files_.back(), file, UrlOfFile(source, listing, file, http_),
                          absent ? 0 : std::min(static_cast<int64_t>(partial), file.bytes)});
    }
  }

  bool IsCached(const fs::path& path, const RemoteFile& file) const {
    if (!fs::exists(path)) return false;
    // Stamps of its own, since a dataset's stamp of this one file holds another digest.
    const Stamp stamp(shelf_.ListingFolder(), {path});
    const bool is_large = file.bytes >= kSlowToCheckBytes;
    if (is_large && stamp.Recall() == file.digest) return true;
    if (is_large) settings_.note("Checking " + path.string());
    if (!Matches(path, file)) {
      settings_.note(path.string() + " differs from the Hub's file, which is to replace it");
      return false;
    }
    if (is_large) stamp.Remember(file.digest);
    return true;
  }

  // Before anything is downloaded, and by folder, since one may be a link to another disk.
  void CheckSpace() const {
    for (const Missing& file : missing_) {
      const fs::path folder = file.local.path.parent_path();
      int64_t needed = 0;
      for (const Missing& other : missing_) {
        if (other.local.path.parent_path() == folder) {
          needed += other.remote.bytes - other.partial_bytes;
        }
      }
      fs::create_directories(folder);
      const uintmax_t free = fs::space(folder).available;
      if (std::cmp_less(free, needed)) {
        throw Error(std::format(
            "{} needs {:.1f} GB more, and has {:.1f} GB free; make room, fetch fewer tokens, or "
            "set ABLATE_CACHE to a folder on a larger disk",
            folder.string(), static_cast<double>(needed) / 1e9, static_cast<double>(free) / 1e9));
      }
    }
  }

  void DownloadMissing() {
    CheckSpace();
    int64_t total = 0;
    int64_t done = 0;
    for (const Missing& file : missing_) {
      total += file.remote.bytes;
      done += file.partial_bytes;
    }
    for (const Missing& file : missing_) {
      settings_.progress(file.local, done, total);
      done -= file.partial_bytes;
      if (fs::exists(fs::symlink_status(file.local.path)))
        SetAside(file.local.path, settings_.note);
      Download(file.url, file.remote, file.local.path, http_, Patience(),
               [&](int64_t bytes) { settings_.progress(file.local, done + bytes, total); });
      done += file.remote.bytes;
    }
  }

  const FetchSettings& settings_;
  Shelf shelf_;
  Http http_;
  std::vector<FetchedFile> files_;
  std::vector<Missing> missing_;
};

}  // namespace

std::vector<FetchedFile> Fetch(const std::vector<Request>& requests,
                               const FetchSettings& settings) {
  return Fetcher(settings).Fetch(requests);
}

}  // namespace ablate::hub
