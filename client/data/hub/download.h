#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "client/data/hub/http.h"
#include "client/data/hub/retry.h"
#include "client/data/hub/shelf.h"

namespace ablate::hub {

// Whether `path` is a file with the listed size and digest.
bool Matches(const std::filesystem::path& path, const RemoteFile& file);

// The hidden file beside `path` that holds an unfinished download of this content.
std::filesystem::path PartialPath(const std::filesystem::path& path, const RemoteFile& file);

// Goes on from the partial file, and renames that to `path` once it matches. `on_bytes` gets its
// size as it grows. One process at a time may call this for a path.
void Download(const Url& url, const RemoteFile& file, const std::filesystem::path& path, Http& http,
              Retries retries, const std::function<void(int64_t)>& on_bytes);

}  // namespace ablate::hub
