#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "client/data/hub/catalog.h"

namespace ablate::hub {

struct FetchedFile {
  const Source* source = nullptr;
  std::filesystem::path path;
  int64_t bytes = 0;
  bool was_cached = false;
};

struct FetchSettings {
  std::filesystem::path cache_dir;
  int retries = 0;       // In a row, for one file or page.
  bool dry_run = false;  // Lists the files, and downloads none.
  std::function<void(std::string_view)> note;
  // The file under way, and the bytes that are here of all that were missing.
  std::function<void(const FetchedFile& file, int64_t done, int64_t total)> progress;
};

// Brings the requests' files into the cache. It checks those that are there, and uses the network
// only for what is missing or damaged. A failure throws Error, and keeps what has arrived.
std::vector<FetchedFile> Fetch(const std::vector<Request>& requests, const FetchSettings& settings);

}  // namespace ablate::hub
