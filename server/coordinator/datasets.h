#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/files.h"
#include "common/base/threads.h"
#include "common/rpc/folders.h"

namespace ablate::server {

// The datasets that clients have sent, of any kind, each in a folder named by its
// digest. A digest or file name that is not well formed throws BadInput. Thread-safe.
class Datasets {
 public:
  using Kind = DatasetKind;

  // A dataset on its way in. It leaves no trace unless it is committed.
  class Upload {
   public:
    Upload(Datasets& datasets, std::string digest);

    const std::string& digest() const { return digest_; }
    void Append(const std::string& file, std::string_view bytes);
    // Throws BadInput if a file is missing or the content does not match the digest. It takes
    // the place of a damaged one.
    void Commit();

   private:
    Datasets& datasets_;
    std::string digest_;
    std::filesystem::path target_;
    Staging staging_;
    std::map<std::string, AtomicFile, std::less<>> files_;
  };

  // Keeps gc off the datasets of a submission. It must live until the sweep has been stored.
  class Hold {
   public:
    explicit Hold(Datasets& datasets) : datasets_(datasets) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    // Also ends their reservations, since the submit that these were for has come.
    ~Hold();

    // False if there is no such dataset. Cheap for one that is held already.
    bool Add(const std::string& digest, Kind kind = Kind::kShards);

   private:
    Datasets& datasets_;
    std::set<std::pair<std::string, Kind>> digests_;
  };

  // Removes the uploads that an earlier coordinator left unfinished.
  explicit Datasets(std::filesystem::path dir);

  // Asking for a dataset, or uploading it, reserves it for the submit that is to follow: gc leaves
  // it alone for a day, or until a Hold on it ends. One that is damaged counts as absent.
  bool Has(const std::string& digest) const;
  std::filesystem::path PathOf(const std::string& digest) const;

  // Calls `action` with the digests that are reserved or held. Meanwhile no other one can become
  // so, and no upload can be committed.
  void WhileUnchanged(const std::function<void(const std::set<std::string>& busy)>& action);

 private:
  using Clock = std::chrono::steady_clock;

  void Reserve(const std::string& digest) const;

  std::filesystem::path dir_;
  mutable Mutex mutex_;
  mutable std::map<std::string, Clock::time_point> reserved_until_ ABLATE_GUARDED_BY(mutex_);
  std::multiset<std::string> held_ ABLATE_GUARDED_BY(mutex_);
};

}  // namespace ablate::server
