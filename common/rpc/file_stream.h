#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>

#include "common/base/digest/digest.h"
#include "common/base/files.h"
#include "common/rpc/folders.h"

// Files as a stream of pieces, in either direction. One piece is in memory at a time.
namespace ablate {
namespace v1 {
class Piece;
}  // namespace v1

// It throws to end the stream.
using PieceSink = std::function<void(const v1::Piece&)>;

// The files that a receiver has: their digests, by name.
using HeldFiles = std::map<std::string, std::string>;

// Both throw Cancelled after a request to stop.
std::string DigestOfOpenFile(const OpenFile& file, const std::stop_token& stop = {});
void SendFile(const OpenFile& file, const PieceSink& sink, const HeldFiles& held = {},
              const std::stop_token& stop = {});

// Writes the files of a stream to a folder, each once it has been verified and synced.
class FileReceiver {
 public:
  using NameCheck = std::function<bool(std::string_view)>;

  // `accepts` must pass no name that leads out of `dir`.
  FileReceiver(std::filesystem::path dir, NameCheck accepts, HeldFiles held = {});

  // Throws BadInput for a piece that is out of place, and Error for a damaged one.
  void Add(const v1::Piece& piece);
  // Returns the names of the files that came, or that were held. Throws BadInput if the last one
  // was cut short.
  const std::set<std::string>& Finish();

  int64_t bytes() const { return bytes_; }

 private:
  struct Incoming {
    Incoming(std::string name, const std::filesystem::path& path);

    std::string name;
    AtomicFile file;
    Digest digest;
  };

  void Begin(const v1::Piece& piece);

  std::filesystem::path dir_;
  NameCheck accepts_;
  HeldFiles held_;
  std::optional<Incoming> incoming_;
  std::set<std::string> names_;
  std::set<std::filesystem::path> parents_;  // Of the folders that were made.
  int64_t bytes_ = 0;
};

}  // namespace ablate
