#include "worker/engine/storage/checkpoints.h"

#include <sys/mman.h>

#include <array>
#include <charconv>
#include <cstring>
#include <format>
#include <iostream>
#include <vector>

#include "common/base/checksum.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "worker/engine/storage/safetensors.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr std::array<char, 8> kMagic = {'A', 'B', 'L', 'T', 'C', 'K', 'P', 'T'};
constexpr uint64_t kCheckpointFormat = 1;
constexpr std::string_view kExtension = ".ckpt";

struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t checksum;
};

std::string_view BytesOf(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

// It covers the version too, so that a flipped bit there is not taken for a newer format.
uint64_t ChecksumOfHeader(const Header& header) {
  return Checksum(BytesOf(header).substr(0, offsetof(Header, checksum)));
}

// The pages that have been read count as the process's memory until they are let go.
void LetPagesGo(const MappedFile& file) {
  madvise(const_cast<char*>(file.bytes().data()), file.bytes().size(), MADV_DONTNEED);
}

uint64_t ChecksumOfFile(const Header& header, const MappedFile& file) {
  constexpr size_t kPieceBytes = size_t{1} << 24;
  uint64_t checksum = ChecksumOfHeader(header);
  for (size_t start = sizeof header; start < file.bytes().size(); start += kPieceBytes) {
    checksum = Checksum(file.bytes().substr(start, kPieceBytes), checksum);
    LetPagesGo(file);
  }
  return checksum;
}

struct Entry {
  int64_t step = 0;
  int64_t attempt = 0;
  fs::path path;

  auto operator<=>(const Entry&) const = default;
};

bool TakeNumber(std::string_view& text, std::string_view prefix, int64_t& number) {
  if (!text.starts_with(prefix)) return false;
  const auto [end, error] = std::from_chars(text.begin() + prefix.size(), text.end(), number);
  text = {end, text.end()};
  return error == std::errc();
}

// Not that of a user's copy, such as ".ckpt.bak".
bool IsOwnEnding(std::string_view ending) {
  return ending == kExtension ||
         (ending.starts_with(kExtension) && ending.ends_with(AtomicFile::kPartialSuffix));
}

// The checkpoints and half-written files of the attempts up to `attempt`, newest first.
std::vector<Entry> List(const fs::path& dir, int attempt) {
  std::vector<Entry> entries;
  if (!fs::exists(dir)) return entries;
  for (const fs::directory_entry& file : fs::directory_iterator(dir)) {
    Entry entry{.path = file.path()};
    const std::string name = entry.path.filename();
    std::string_view rest = name;
    if (TakeNumber(rest, "attempt-", entry.attempt) && TakeNumber(rest, "-step-", entry.step) &&
        entry.attempt <= attempt && IsOwnEnding(rest)) {
      entries.push_back(entry);
    }
  }
  std::ranges::sort(entries, std::greater());
  return entries;
}

}  // namespace

Checkpoints::Checkpoints(fs::path dir, std::string run, int attempt)
    : dir_(std::move(dir)), run_(std::move(run)), attempt_(attempt) {}

void Checkpoints::Save(int64_t step, const NamedTensors& state) {
  fs::create_directories(dir_);
  const fs::path path = dir_ / std::format("attempt-{}-step-{}{}", attempt_, step, kExtension);
  AtomicFile file(path);
  Header header{kMagic, kCheckpointFormat, 0};
  header.checksum = ChecksumOfHeader(header);
  file.Append(BytesOf(header));
  WriteSafetensors({state, {{"run", run_}, {"step", std::to_string(step)}}},
                   [&](std::string_view bytes) {
                     header.checksum = Checksum(bytes, header.checksum);
                     file.Append(bytes);
                   });
  file.WriteAt(0, BytesOf(header));
  file.Commit();
  RemoveAllBut(path, last_good_);
  last_good_ = path;
}

std::optional<int64_t> Checkpoints::Restore(const NamedTensors& state,
                                            const NamedTensors& optional) {
  for (const Entry& entry : List(dir_, attempt_)) {
    if (entry.path.extension() != kExtension) continue;
    if (Load(entry.path, entry.step, state, optional)) {
      last_good_ = entry.path;
      return entry.step;
    }
    std::cerr << "passing over " << entry.path.string() << ": it is damaged, or of another run\n";
  }
  return std::nullopt;
}

bool Checkpoints::Load(const fs::path& path, int64_t step, NamedTensors state,
                       const NamedTensors& optional) const {
  const MappedFile file(path);
  Header header{};
  if (file.bytes().size() < sizeof header) return false;
  std::memcpy(&header, file.bytes().data(), sizeof header);
  const std::string_view body = file.bytes().substr(sizeof header);
  if (header.magic != kMagic || header.checksum != ChecksumOfFile(header, file)) return false;
  if (header.version > kCheckpointFormat) {
    throw BadInput(std::format("{}: checkpoint format {} is from a newer ablate; upgrade this one",
                               path.string(), header.version));
  }
  Safetensors content = ParseSafetensors(body, path);
  if (content.metadata["run"] != run_ || content.metadata["step"] != std::to_string(step))
    return false;
  for (const auto& named : optional) {
    if (content.tensors.contains(named.first)) state.insert(named);
  }
  CopyByName(content.tensors, state, path, [&] { LetPagesGo(file); });
  return true;
}

void Checkpoints::RemoveAll() const { RemoveAllBut({}, {}); }

void Checkpoints::RemoveAllBut(const fs::path& first, const fs::path& second) const {
  for (const Entry& entry : List(dir_, attempt_)) {
    if (entry.path != first && entry.path != second) fs::remove(entry.path);
  }
}

}  // namespace ablate
