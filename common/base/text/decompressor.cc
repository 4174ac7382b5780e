#include "common/base/text/decompressor.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <cstdint>
#include <cstring>
#include <new>

namespace ablate {
namespace {

// zlib's gzread would be shorter, but it ends in silence where a later member is damaged.
class Gzip : public Decompressor {
 public:
  Gzip() {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  bool Step(std::string_view& input, std::span<char>& output) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    input.remove_prefix(input.size() - stream_.avail_in);
    output = output.last(stream_.avail_out);
    if (result == Z_STREAM_END) inflateReset(&stream_);
    return result == Z_OK || result == Z_STREAM_END;
  }

  bool between_frames() const override { return stream_.total_in == 0; }
  std::string_view name() const override { return "gzip"; }

 private:
  z_stream stream_{};
};

class Zstd : public Decompressor {
 public:
  Zstd() {
    if (!context_) throw std::bad_alloc();
    // By default the library refuses what `zstd --long=31` writes, as Pushshift's dumps are.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  bool Step(std::string_view& input, std::span<char>& output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    input.remove_prefix(from.pos);
    output = output.subspan(to.pos);
    between_frames_ = result == 0;
    return ZSTD_isError(result) == 0 && (from.pos > 0 || to.pos > 0 || between_frames_);
  }

  bool between_frames() const override { return between_frames_; }
  std::string_view name() const override { return "zstd"; }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool between_frames_ = true;
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::For(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return std::make_unique<Gzip>();
  uint32_t magic = 0;
  if (head.size() >= sizeof magic) std::memcpy(&magic, head.data(), sizeof magic);
  // pzstd starts with a skippable frame.
  const bool skippable = (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
  if (magic == ZSTD_MAGICNUMBER || skippable) return std::make_unique<Zstd>();
  return nullptr;
}

}  // namespace ablate
