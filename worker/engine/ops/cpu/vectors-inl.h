// Vector helpers and the innermost matrix product. Highway includes this once for each instruction
// set, hence the guard that toggles.
#if defined(ABLATE_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ABLATE_VECTORS_INL_H
#undef ABLATE_VECTORS_INL_H
#else
#define ABLATE_VECTORS_INL_H
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "worker/engine/ops/cpu/loops.h"
#include "worker/engine/ops/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kTag;
using Vec = hn::Vec<decltype(kTag)>;
inline constexpr int64_t kLanes = hn::MaxLanes(kTag);

HWY_INLINE Vec Splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE float SumOf(Vec lanes) { return hn::ReduceSum(kTag, lanes); }

// For x up to 88, within 3e-7 of the result, and in half the instructions of Highway's general one.
// Results below e^-80 become 0: they add nothing to a sum, and as subnormals they would be slow.
HWY_INLINE Vec Exp(Vec x) {
  // Adding this rounds to a whole n, and leaves the exponent field of 2^n in the lowest bits.
  const Vec rounder = Splat(0x1.8p23F + 127);
  const Vec biased = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), rounder);
  const Vec n = biased - rounder;
  // ln 2 in two parts, the first so short that its product with n is exact.
  constexpr float kHigh = 0x1.63p-1F;
  constexpr auto kLow = static_cast<float>(std::numbers::ln2 - kHigh);
  const Vec rest = hn::NegMulAdd(n, Splat(kLow), hn::NegMulAdd(n, Splat(kHigh), x));
  Vec series = Splat(1.0F / 720);
#pragma GCC unroll 6
  for (const float factor : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = hn::MulAdd(series, rest, Splat(factor));
  const auto bits = hn::BitCast(hn::RebindToSigned<decltype(kTag)>(), biased);
  return hn::IfThenZeroElse(x < Splat(-80), series * hn::BitCast(kTag, hn::ShiftLeft<23>(bits)));
}

HWY_INLINE Vec Sigmoid(Vec x) {
  return Splat(1) / (Splat(1) + Exp(hn::Min(hn::Neg(x), Splat(80))));
}

// One vector's worth of a row, or the shorter end of it.
template <bool kWhole>
struct Piece {
  int64_t offset;
  int64_t count;

  HWY_INLINE Vec Load(const float* row, float fill = 0) const {
    if constexpr (kWhole) return hn::LoadU(kTag, row + offset);
    return hn::LoadNOr(Splat(fill), kTag, row + offset, count);
  }
  HWY_INLINE void Store(Vec value, float* row) const {
    if constexpr (kWhole) {
      hn::StoreU(value, kTag, row + offset);
    } else {
      hn::StoreN(value, kTag, row + offset, count);
    }
  }
};

template <typename Body>
HWY_INLINE void ForEachPiece(int64_t width, const Body& body) {
  int64_t offset = 0;
  for (; offset + kLanes <= width; offset += kLanes) body(Piece<true>{offset, kLanes});
  if (offset < width) body(Piece<false>{offset, width - offset});
}

HWY_INLINE float Dot(const float* a, const float* b, int64_t width) {
  Vec sum = Splat(0);
  ForEachPiece(width, [&](auto at) { sum = hn::MulAdd(at.Load(a), at.Load(b), sum); });
  return SumOf(sum);
}

HWY_INLINE float MaxOf(const float* row, int64_t width) {
  Vec peak = Splat(row[0]);
  ForEachPiece(width, [&](auto at) { peak = hn::Max(peak, at.Load(row, row[0])); });
  return hn::ReduceMax(kTag, peak);
}

HWY_INLINE void Scale(const float* row, float factor, int64_t width, float* out) {
  ForEachPiece(width, [&](auto at) { at.Store(at.Load(row) * Splat(factor), out); });
}

// Replaces each x by exp(x - shift), and returns their sum.
HWY_INLINE float ExpAndSum(float* row, float shift, int64_t width) {
  Vec sum = Splat(0);
  ForEachPiece(width, [&](auto at) {
    const Vec value = Exp(at.Load(row, hwy::LowestValue<float>()) - Splat(shift));
    at.Store(value, row);
    sum += value;
  });
  return SumOf(sum);
}

HWY_INLINE float* RowOf(const HeadArray& array, int64_t batch, int64_t position, int64_t head) {
  return static_cast<float*>(array.data) + batch * array.batch_stride +
         position * array.position_stride + head * array.head_stride;
}

// Memory of one thread that grows and is kept, so that a steady step allocates none.
class Scratch {
 public:
  float* Reserve(int64_t count) {
    if (count > capacity_) {
      memory_ = hwy::AllocateAligned<float>(count);
      if (!memory_) throw std::bad_alloc();
      capacity_ = count;
    }
    return memory_.get();
  }

 private:
  hwy::AlignedFreeUniquePtr<float[]> memory_;
  int64_t capacity_ = 0;
};

// Copies `source` [rows, columns] to rows that are `stride` apart, with zeros up to a whole vector.
inline void Pack(const Matrix& source, int64_t rows, int64_t columns, float* out, int64_t stride) {
  if (source.column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = source.data + row * source.row_stride;
      ForEachPiece(columns, [&](auto at) {
        hn::StoreU(at.Load(from), kTag, out + row * stride + at.offset);
      });
    }
    return;
  }
  // Four columns at a time, which a store interleaves into the rows of a 4 × 4 block.
  constexpr hn::Full128<float> kFour;
  const int64_t step = source.column_stride;
  const int64_t block_rows = rows / 4 * 4;
  const int64_t block_columns = columns / 4 * 4;
  for (int64_t column = 0; column < block_columns; column += 4) {
    for (int64_t row = 0; row < block_rows; row += 4) {
      const float* from = source.data + column * step + row;
      const auto a = hn::LoadU(kFour, from);
      const auto b = hn::LoadU(kFour, from + step);
      const auto c = hn::LoadU(kFour, from + 2 * step);
      const auto d = hn::LoadU(kFour, from + 3 * step);
      const auto ac_low = hn::InterleaveLower(kFour, a, c);
      const auto ac_high = hn::InterleaveUpper(kFour, a, c);
      const auto bd_low = hn::InterleaveLower(kFour, b, d);
      const auto bd_high = hn::InterleaveUpper(kFour, b, d);
      float* to = out + row * stride + column;
      hn::StoreU(hn::InterleaveLower(kFour, ac_low, bd_low), kFour, to);
      hn::StoreU(hn::InterleaveUpper(kFour, ac_low, bd_low), kFour, to + stride);
      hn::StoreU(hn::InterleaveLower(kFour, ac_high, bd_high), kFour, to + 2 * stride);
      hn::StoreU(hn::InterleaveUpper(kFour, ac_high, bd_high), kFour, to + 3 * stride);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < block_rows ? block_columns : 0; column < RoundUp(columns, kLanes);
         ++column) {
      out[row * stride + column] = column < columns ? source.data[column * step + row] : 0;
    }
  }
}

// A tile of the result stays in registers: 24 of the 32 that AVX-512 and NEON have, or 12 of 16.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;
inline constexpr int64_t kTileColumns = kTileVectors * kLanes;

template <int64_t kVectors>
HWY_NOINLINE void MultiplyTile(const Product& tile) {
  // Rows past the end repeat the last one, and are not stored.
  std::array<const float*, kTileRows> a{};
  Vec sums[kTileRows][kVectors];
#pragma GCC unroll 8
  for (int64_t row = 0; row < kTileRows; ++row) {
    const int64_t source = std::min(row, tile.m - 1);
    a[row] = tile.a.data + source * tile.a.row_stride;
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      sums[row][v] = Splat(0);
      hwy::Prefetch(tile.c + source * tile.c_stride + v * kLanes);
    }
  }

  const float* b = tile.b.data;
  const int64_t a_step = tile.a.column_stride;
  const int64_t b_step = tile.b.row_stride;
#pragma GCC unroll 4
  for (int64_t left = tile.k, offset = 0; left > 0; --left, offset += a_step, b += b_step) {
    Vec b_row[kVectors];
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) b_row[v] = hn::LoadU(kTag, b + v * kLanes);
#pragma GCC unroll 8
    for (int64_t row = 0; row < kTileRows; ++row) {
      const Vec factor = Splat(a[row][offset]);
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v)
        sums[row][v] = hn::MulAdd(factor, b_row[v], sums[row][v]);
    }
  }

  const int64_t last = (kVectors - 1) * kLanes;
  const Piece<false> end{last, tile.n - last};
  const Product out = tile;  // A copy, which the stores below cannot alias.
#pragma GCC unroll 8
  for (int64_t row = 0; row < kTileRows; ++row) {
    if (row >= out.m) break;
    float* c = out.c + row * out.c_stride;
    const float* start = out.accumulate ? c : out.bias;
    const auto finish = [&](auto at, Vec sum) { at.Store(start ? sum + at.Load(start) : sum, c); };
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      if (v < kVectors - 1 || end.count == kLanes) {
        finish(Piece<true>{v * kLanes, kLanes}, sums[row][v]);
      } else {
        finish(end, sums[row][v]);
      }
    }
  }
}

// For at most kTileRows and kTileColumns.
HWY_INLINE void MultiplyOneTile(const Product& tile) {
  if (tile.n > kTileColumns - kLanes) return MultiplyTile<kTileVectors>(tile);
  if (tile.n <= kLanes) return MultiplyTile<1>(tile);
  if (tile.n <= 2 * kLanes) return MultiplyTile<2>(tile);
  MultiplyTile<kTileVectors - 1>(tile);
}

// A product on one thread whose b has come through Pack, and which is small enough for the cache.
inline void MultiplyPacked(const Product& product) {
  Product tile = product;
  for (int64_t column = 0; column < product.n; column += kTileColumns) {
    tile.n = std::min(kTileColumns, product.n - column);
    tile.b.data = product.b.data + column;
    if (product.bias) tile.bias = product.bias + column;
    for (int64_t row = 0; row < product.m; row += kTileRows) {
      tile.m = std::min(kTileRows, product.m - row);
      tile.a.data = product.a.data + row * product.a.row_stride;
      tile.c = product.c + row * product.c_stride + column;
      MultiplyOneTile(tile);
    }
  }
}

}  // namespace ablate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
