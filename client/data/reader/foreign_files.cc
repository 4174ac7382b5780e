#include "client/data/reader/foreign_files.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <format>

#include "common/base/text/file_format.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSampleBytes = 32'768;
constexpr size_t kFewestSamples = 16;
constexpr uint64_t kLargestId = uint64_t{1} << 24;

constexpr std::string_view kWriteBareIds = "write its ids with `array.astype('<u2').tofile(...)`";

struct Signature {
  std::string_view start;
  std::string_view what;
};

// None of these starts is likely as ids.
constexpr auto kContainers = std::to_array<Signature>({
    {"\x93NUMPY", "a NumPy array"},
    {"PK\x03\x04", "a ZIP archive, as torch.save and numpy.savez write"},
    {"\x80\x02\x8A\x0A", "a file of torch.save"},
    {"\x89HDF", "an HDF5 file"},
    {"GGUF", "a GGUF file"},
    {"PAR1", "a Parquet file"},
    {"ARROW1", "an Arrow file"},
    {"\xFF\xFF\xFF\xFF", "an Arrow stream"},
    {"LITPKDS", "a packed data set of Lit-GPT, with a header and padding"},
});

constexpr auto kCompressedStarts = std::to_array<std::string_view>(
    {"\x1F\x8B\x08\x00"sv, "\x1F\x8B\x08\x08", "\x28\xB5\x2F\xFD", "\xFD\x37zXZ", "BZh91AY&SY"});
constexpr auto kIndexExtensions =
    std::to_array<std::string_view>({".idx", ".index", ".metadata", ".pkl", ".loss"});

// llm.c's magic numbers are dates. These mark its models, tokenizers and evaluation sets.
constexpr std::array<uint32_t, 5> kOtherMagics = {20240326, 20240327, 20240328, 20240522, 20240803};

bool IsPickle(std::string_view bytes) {
  return (bytes.starts_with("\x80\x04\x95") || bytes.starts_with("\x80\x05\x95")) &&
         bytes.ends_with('.');
}

bool IsSafetensors(std::string_view bytes) {
  return bytes.size() > 10 && NumberAt<uint64_t>(bytes, 0) < bytes.size() &&
         bytes.substr(8, 2) == "{\"";
}

// litdata and MosaicML's streaming start with a count of items, their offsets, and the file's size.
bool HasOffsetTable(std::string_view bytes) {
  const uint64_t items = NumberAt<uint32_t>(bytes, 0);
  return items > 0 && NumberAt<uint32_t>(bytes, 4) >= 4 * (items + 2) &&
         NumberAt<uint32_t>(bytes, 4 * (items + 1)) == bytes.size();
}

// A header of up to 1,024 bytes, in whose first numbers the count of the ids after it stands.
bool HasCountingHeader(std::string_view bytes) {
  for (const size_t header : {4, 8, 16, 1024}) {
    if (bytes.size() < header + 4 * kFewestSamples) break;
    if (header == 1024 && bytes.substr(64, 960).find_first_not_of('\0') != bytes.npos) break;
    for (size_t at = 0; at < std::min<size_t>(header, 16); at += 4) {
      const uint64_t count = NumberAt<uint32_t>(bytes, at);
      if (header + 2 * count == bytes.size()) return true;
    }
  }
  return false;
}

// Whether the sample is enough such numbers, each of which `fits`, and not all of them zero.
template <typename Number, typename Fits>
bool ConsistsOf(std::string_view sample, const Fits& fits) {
  bool any = false;
  for (size_t at = 0; at + sizeof(Number) <= sample.size(); at += sizeof(Number)) {
    const auto number = NumberAt<Number>(sample, at);
    if (!fits(number)) return false;
    any = any || number != 0;
  }
  return any && sample.size() >= kFewestSamples * sizeof(Number);
}

// Read as 16 bits, ids of 32 have every second one near zero. Those of a tiny vocabulary do too,
// which a width that is `given` may mean.
bool LooksLike32Bits(std::string_view sample, bool given) {
  const auto is_small = [](uint32_t id) { return id < 1 << 16; };
  const auto is_two_tiny = [](uint32_t id) { return id % (1 << 16) < 1 << 10; };
  if (ConsistsOf<uint32_t>(sample, is_small)) return true;
  return ConsistsOf<uint32_t>(sample, [](uint32_t id) { return id < 1 << 18; }) &&
         !(given && ConsistsOf<uint32_t>(sample, is_two_tiny));
}

// Frequent tokens have low ids, so the upper bytes are the smaller ones.
bool LooksLike16Bits(std::string_view sample) {
  std::array<int64_t, 2> sums{};
  for (size_t at = 0; at < sample.size(); ++at) sums.at(at % 2) += NumberAt<uint8_t>(sample, at);
  return sample.size() >= 1024 && 2 * sums[1] < sums[0];
}

bool LooksLikeText(std::string_view sample) {
  const auto is_control = [](uint8_t byte) { return byte < ' ' && (byte < '\t' || byte > '\r'); };
  const auto is_ascii = [](uint8_t byte) { return byte < 0x80; };
  const int64_t size = std::ssize(sample);
  return size >= 128 && std::ranges::count_if(sample, is_control) * 12 < size &&
         (std::ranges::count_if(sample, is_ascii) * 20 > size * 19 ||
          ValidUtf8Prefix(sample) + 4 > sample.size());
}

}  // namespace

std::optional<std::string> ForeignFormatOf(const std::filesystem::path& path,
                                           std::string_view bytes) {
  const auto starts = [&](std::string_view start) { return bytes.starts_with(start); };
  if (starts(kGitLfsPointer)) return "this is only a Git LFS pointer; run `git lfs pull`";
  if (HasCompressedName(path) || std::ranges::any_of(kCompressedStarts, starts)) {
    return "decompress the file first";
  }
  if (starts("ABLTOKNS")) {
    return "this is a shard already; name its folder as data.dataset in a sweep";
  }
  if (starts("MMIDIDX") || starts("TNTIDX")) {
    return "this is an index of Megatron or fairseq, and not ids; name the .bin file beside it";
  }
  if (std::ranges::count(kIndexExtensions, path.extension().native()) > 0) {
    return "this is an index or metadata, and not ids; leave it out";
  }
  if (FormatOfName(path) != NamedFormat::kUnknown) {
    return "this is text and not token ids; use `ablate data prepare`";
  }
  if (std::ranges::count(kOtherMagics, NumberAt<uint32_t>(bytes, 0)) > 0) {
    return "this is a model, a tokenizer or an evaluation set of llm.c; leave it out";
  }
  std::string_view what;
  if (const auto* known = std::ranges::find_if(kContainers, starts, &Signature::start);
      known != kContainers.end()) {
    what = known->what;
  } else if (IsPickle(bytes)) {
    what = "a Python pickle";
  } else if (IsSafetensors(bytes)) {
    what = "a safetensors file";
  } else if (HasOffsetTable(bytes)) {
    what = "a chunk of litdata or MosaicML's streaming, whose header holds offsets";
  } else {
    return std::nullopt;
  }
  return std::format("this is {}; {}", what, kWriteBareIds);
}

std::optional<std::string> OtherContentOf(std::string_view bytes, int bits) {
  const std::string_view sample = bytes.substr(0, kSampleBytes);
  const auto is_whole = [](auto number) {
    return number >= 0 && number < kLargestId && number == std::floor(number);
  };
  if (ConsistsOf<double>(sample, is_whole) || ConsistsOf<float>(sample, is_whole)) {
    return std::format("the ids are floating-point numbers; {}", kWriteBareIds);
  }
  if (bits != 64 && ConsistsOf<uint64_t>(sample, [](uint64_t id) { return id < kLargestId; })) {
    return "the ids have 64 bits, as NumPy and PyTorch write by default; say so with --bits 64";
  }
  if (bits < 32 && LooksLike32Bits(sample, /*given=*/bits != 0)) {
    return "the ids look wider than nanoGPT's 16 bits; say so with --bits 32";
  }
  if (bits == 8 && LooksLike16Bits(sample)) {
    return "the ids look wider than 8 bits; say so with --bits 16";
  }
  if (bits == 0 && LooksLikeText(sample)) {
    return "this looks like text; use `ablate data prepare`, or --bits 8 if each byte is an id";
  }
  if (bits <= 16 && HasCountingHeader(bytes)) {
    return std::format("the file starts with a header that ablate does not know; {}",
                       kWriteBareIds);
  }
  return std::nullopt;
}

}  // namespace ablate
