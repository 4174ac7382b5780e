#include "common/base/text/text_stream.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <cstring>
#include <utility>

#include "common/base/strings.h"
#include "common/base/text/faults.h"
#include "common/base/text/file_format.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBlockBytes = size_t{1} << 16;

struct ForeignFormat {
  std::string_view signature;
  std::string_view message;
};

constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {"\xFD\x37zXZ", "xz is not supported; decompress the file first"},
    {"BZh91AY&SY", "bzip2 is not supported; decompress the file first"},
    {"PK\x03\x04", "this is a ZIP archive or an office document; unpack it, or save it as text"},
    {"PAR1\x15", "Parquet cannot be read from a pipe or an archive; save it as a plain file"},
    {"ARROW1\0\0"sv, "Arrow cannot be read from a pipe or an archive; save it as a plain file"},
    {"%PDF-", "this is a PDF document; extract its text first"},
    {"\xFF\xFE\0\0"sv, "UTF-32 is not supported; save the file as UTF-8"},
    {"\0\0\xFE\xFF"sv, "UTF-32 is not supported; save the file as UTF-8"},
    {kGitLfsPointer, "this is only a Git LFS pointer; run `git lfs pull`"},
});

void AppendWithoutCrlf(std::string_view block, std::string& text) {
  for (size_t at = block.find("\r\n"); at != std::string_view::npos; at = block.find("\r\n")) {
    text += block.substr(0, at);
    block.remove_prefix(at + 1);
  }
  text += block;
}

}  // namespace

TextStream::TextStream(std::filesystem::path path, LineEnds line_ends)
    : path_(std::move(path)), file_(path_), line_ends_(line_ends) {
  ReadBytes();
  DetectEncoding();
}

bool TextStream::Read(std::string& text) {
  const size_t before = text.size();
  if (!ReadUnchecked(text)) return false;
  Check(std::string_view(text).substr(before));
  return true;
}

void TextStream::Check(std::string_view block) const {
  if (const std::optional<TextFault> fault = FindTextFault(block)) {
    throw BadFile(path_, line_ - std::ranges::count(block.substr(fault->offset), '\n'),
                  fault->cause);
  }
}

bool TextStream::ReadUnchecked(std::string& text) {
  if (!fault_.empty()) throw BadFile(path_, line_, fault_);
  if (exhausted_ && bytes_.empty() && !pending_return_ && file_.damage().empty()) return false;
  std::string block = encoding_ == Encoding::kUtf8 ? TakeUtf8() : TakeUtf16();
  if (!file_.damage().empty()) fault_ = file_.damage();
  line_ += std::ranges::count(block, '\n');
  if (pending_return_) block.insert(0, "\r");
  pending_return_ = !exhausted_ && block.ends_with('\r');
  if (pending_return_) block.pop_back();
  line_ends_ == LineEnds::kLf ? AppendWithoutCrlf(block, text) : void(text += block);
  if (!exhausted_) ReadBytes();
  return true;
}

void TextStream::ReadBytes() {
  const size_t kept = bytes_.size();
  bytes_.resize(kept + kBlockBytes);
  const size_t count = file_.Read(std::span(bytes_).subspan(kept));
  bytes_.resize(kept + count);
  exhausted_ = count < kBlockBytes;
}

void TextStream::DetectEncoding() {
  for (const auto& [signature, message] : kForeignFormats) {
    if (bytes_.starts_with(signature)) throw BadFile(path_, 1, message);
  }
  if (bytes_.starts_with("\xFF\xFE") || bytes_.starts_with("\xFE\xFF")) {
    encoding_ = bytes_[0] == '\xFF' ? Encoding::kUtf16Little : Encoding::kUtf16Big;
    bytes_.erase(0, 2);
  } else if (bytes_.starts_with(kByteOrderMark)) {
    bytes_.erase(0, kByteOrderMark.size());
  }
}

std::string TextStream::TakeUtf8() {
  const bool is_whole = exhausted_ && file_.damage().empty();
  const size_t end = bytes_.size() - (is_whole ? 0 : UnfinishedTail(bytes_));
  std::string block = bytes_.substr(0, end);
  bytes_.erase(0, end);
  return block;
}

std::string TextStream::TakeUtf16() {
  namespace utf = boost::locale::utf;
  std::u16string units(bytes_.size() / 2, 0);
  if (encoding_ == Encoding::kUtf16Big) {
    swab(bytes_.data(), units.data(), 2 * std::ssize(units));
  } else {
    std::memcpy(units.data(), bytes_.data(), 2 * units.size());
  }
  std::string block;
  auto decoded = units.begin();
  for (auto next = decoded;; decoded = next) {
    const utf::code_point code = utf::utf_traits<char16_t>::decode(next, units.end());
    if (code == utf::illegal || code == utf::incomplete) break;
    AppendUtf8(code, block);
  }
  bytes_.erase(0, 2 * (decoded - units.begin()));
  if (bytes_.size() >= (exhausted_ ? 1 : kLongestCharacter)) {
    fault_ = "not valid UTF-16: half of a character is missing";
  }
  return block;
}

}  // namespace ablate
