// Large matrix products: a part of the result for each thread, in blocks that fit its caches.
//
// LibTorch's MKL leaves half of an AMD core idle, and attention needs the same tiles anyway. Each
// entry's terms are added in one fixed order, so the thread count changes no bit.

#include <omp.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/engine/ops/cpu/matrix_product.cc"
#include <hwy/foreach_target.h>

#include "worker/engine/ops/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kUsualDepth = 256;
constexpr int64_t kBlockDepth = 320;  // At most.
// A block of b takes half a usual L2 cache.
constexpr int64_t kBlockColumns = std::max<int64_t>(8 * kTileColumns, 256);
constexpr int64_t kBlockRows = 8 * kTileRows;
constexpr int64_t kFewRows = 128;

// Blocks of equal depth, since a short last one would cost a whole pass over the result.
int64_t DepthOfBlocks(int64_t terms) {
  const int64_t beyond_one = std::max<int64_t>(terms - kBlockDepth, 0);
  const int64_t blocks = 1 + (beyond_one + kUsualDepth - 1) / kUsualDepth;
  return (terms + blocks - 1) / blocks;
}

Matrix Transposed(const Matrix& matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

Matrix From(const Matrix& matrix, int64_t row, int64_t column) {
  return {matrix.data + row * matrix.row_stride + column * matrix.column_stride, matrix.row_stride,
          matrix.column_stride};
}

Product PartOf(const Product& whole, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  Product part = whole;
  part.m = std::min(rows, whole.m - row);
  part.n = std::min(columns, whole.n - column);
  part.a = From(whole.a, row, 0);
  part.b = From(whole.b, 0, column);
  part.c += row * whole.c_stride + column;
  if (part.bias) part.bias += column;
  return part;
}

// Asks for a part of a matrix a few cache lines at a time, so that it arrives while tiles are
// multiplied. The processor does not foresee such short runs of addresses by itself.
class Lookahead {
 public:
  // `calls` of Advance cover it all.
  Lookahead(const Matrix& matrix, int64_t rows, int64_t columns, int64_t calls)
      : run_(matrix.data),
        stride_(matrix.column_stride == 1 ? matrix.row_stride : matrix.column_stride),
        length_(matrix.column_stride == 1 ? columns : rows),
        runs_(rows == 0 ? 0 : rows + columns - length_),
        lines_(runs_ * (length_ / kLine + 1) / calls + 1) {}

  void Advance() {
    for (int64_t line = 0; line < lines_ && runs_ > 0; ++line) {
      __builtin_prefetch(run_ + std::min(offset_, length_ - 1), /*rw=*/0, /*locality=*/2);
      offset_ += kLine;
      if (offset_ < length_ + kLine) continue;
      offset_ = 0;
      run_ += stride_;
      --runs_;
    }
  }

 private:
  static constexpr int64_t kLine = 16;

  const float* run_;
  int64_t stride_;
  int64_t length_;
  int64_t runs_;
  int64_t lines_;
  int64_t offset_ = 0;
};

// Copies b to one [k, kTileColumns] matrix after another, reading it in the order of its addresses.
void PackPanels(const Product& block, float* out) {
  const bool by_rows = block.b.column_stride == 1;
  const int64_t strip_rows = by_rows ? 8 : block.k;
  const int64_t strips = (block.k + strip_rows - 1) / strip_rows;
  const int64_t panels = (block.n + kTileColumns - 1) / kTileColumns;
  Lookahead lookahead(block.b, block.k, block.n, strips * panels);
  // One strip of rows or one panel ahead.
  for (int64_t call = 0; call < (by_rows ? panels : 1); ++call) lookahead.Advance();
  for (int64_t term = 0; term < block.k; term += strip_rows) {
    for (int64_t column = 0; column < block.n; column += kTileColumns) {
      lookahead.Advance();
      Pack(From(block.b, term, column), std::min(strip_rows, block.k - term),
           std::min(kTileColumns, block.n - column), out + column * block.k + term * kTileColumns,
           kTileColumns);
    }
  }
}

constexpr int64_t kTermStride = 8;  // kTileRows, rounded up to what one instruction copies.
constexpr int64_t kStripSize = kTermStride * kBlockDepth;

// Copies a transposed a to one strip of kTileRows rows after another. A strip then fits the L1
// cache, while in place it would touch another page for every term.
void PackStrips(const Product& rows, float* out) {
  for (int64_t term = 0; term < rows.k; ++term) {
    const float* from = rows.a.data + term * rows.a.column_stride;
    float* to = out + term * kTermStride;
    for (int64_t row = 0; row < rows.m; row += kTileRows, to += kStripSize) {
      if (row + kTermStride <= rows.m) {
        hwy::CopyBytes<kTermStride * sizeof(float)>(from + row, to);
      } else if (row + kTileRows <= rows.m) {
        hwy::CopyBytes<kTileRows * sizeof(float)>(from + row, to);
      } else {
        std::copy(from + row, from + rows.m, to);
      }
    }
  }
}

// For at most kBlockDepth terms and kBlockColumns columns.
void MultiplyBlock(const Product& block) {
  constexpr int64_t kStrips = kBlockRows / kTileRows;
  thread_local Scratch scratch;
  float* packed_a = scratch.Reserve(kStrips * kStripSize + kBlockDepth * kBlockColumns);
  float* packed_b = packed_a + kStrips * kStripSize;
  PackPanels(block, packed_b);

  const bool transposed = block.a.column_stride != 1;
  const int64_t panels = (block.n + kTileColumns - 1) / kTileColumns;
  for (int64_t row = 0; row < block.m; row += kBlockRows) {
    const Product rows = PartOf(block, row, kBlockRows, 0, block.n);
    const Product next = PartOf(block, row + rows.m, kBlockRows, 0, block.n);
    Lookahead lookahead(next.a, next.m, next.k, kStrips * panels);
    if (transposed) PackStrips(rows, packed_a);
    for (int64_t first = 0; first < rows.m; first += kTileRows) {
      for (int64_t column = 0; column < block.n; column += kTileColumns) {
        Product tile = PartOf(rows, first, kTileRows, column, kTileColumns);
        if (transposed) tile.a = {packed_a + first / kTileRows * kStripSize, 1, kTermStride};
        tile.b = {packed_b + column * block.k, kTileColumns, 1};
        lookahead.Advance();
        MultiplyOneTile(tile);
      }
    }
  }
}

// For a few rows times transposed weights, as in decoding, where packing the weights would take
// longer than the product. This finds the transposed result instead, which reads them in place and
// adds the same terms in the same order.
void MultiplyFewRows(const Product& product) {
  const int64_t stride = RoundUp(product.m, kLanes);
  const int64_t depth = DepthOfBlocks(product.k);
  thread_local Scratch scratch;
  float* packed_a = scratch.Reserve(stride * (product.k + 2 * kBlockRows));
  float* sums = packed_a + stride * product.k;
  float* turned_back = sums + stride * kBlockRows;
  const auto panel_stride = [&](int64_t row) { return std::min(kTileColumns, stride - row); };
  for (int64_t row = 0; row < product.m; row += kTileColumns) {
    Pack(Transposed(From(product.a, row, 0)), product.k, std::min(kTileColumns, product.m - row),
         packed_a + row * product.k, panel_stride(row));
  }

  for (int64_t column = 0; column < product.n; column += kBlockRows) {
    const Product part = PartOf(product, 0, product.m, column, kBlockRows);
    for (int64_t i = 0; part.bias && i < part.n; ++i)
      std::fill_n(sums + i * stride, stride, part.bias[i]);
    for (int64_t i = 0; i < part.n; i += kTileRows) {
      for (int64_t term = 0; term < part.k; term += depth) {
        for (int64_t row = 0; row < part.m; row += kTileColumns) {
          const int64_t step = panel_stride(row);
          MultiplyPacked({std::min(kTileRows, part.n - i),
                          std::min(kTileColumns, part.m - row),
                          std::min(depth, part.k - term),
                          Transposed(From(part.b, term, i)),
                          {packed_a + row * part.k + term * step, step, 1},
                          sums + i * stride + row,
                          stride,
                          term > 0 || part.bias});
        }
      }
    }
    Pack({sums, 1, stride}, part.m, part.n, turned_back, kBlockRows);
    for (int64_t row = 0; row < part.m; ++row)
      Scale(turned_back + row * kBlockRows, 1, part.n, part.c + row * part.c_stride);
  }
}

void MultiplyOnOneThread(const Product& product) {
  if (product.m <= kFewRows && product.b.row_stride == 1 && !product.accumulate)
    return MultiplyFewRows(product);
  const int64_t depth = DepthOfBlocks(product.k);
  for (int64_t column = 0; column < product.n; column += kBlockColumns) {
    for (int64_t term = 0; term < product.k; term += depth) {
      Product block = PartOf(product, 0, product.m, column, kBlockColumns);
      block.k = std::min(depth, product.k - term);
      block.a = From(block.a, 0, term);
      block.b = From(block.b, term, 0);
      block.accumulate |= term > 0;
      MultiplyBlock(block);
    }
  }
}

struct Split {
  int64_t rows;
  int64_t columns;
};

// The size of each thread's part that makes it end soonest.
Split SplitFor(const Product& product, int64_t threads) {
  constexpr int64_t kPackingCost = 32;  // Of reading a number of a or b, in multiplications.
  const auto cost = [](const Split& split) {
    return split.rows * split.columns + kPackingCost * (split.rows + split.columns);
  };
  Split best{product.m, product.n};
  for (int64_t down = 1; down <= threads; ++down) {
    const int64_t across = threads / down;
    const Split split{RoundUp((product.m + down - 1) / down, kTileRows),
                      RoundUp((product.n + across - 1) / across, kTileColumns)};
    if (cost(split) < cost(best)) best = split;
  }
  return best;
}

}  // namespace

void MultiplyOnAllThreads(const Product& product) {
  const Split split = SplitFor(product, omp_get_max_threads());
  const int64_t across = (product.n + split.columns - 1) / split.columns;
  const int64_t parts = across * ((product.m + split.rows - 1) / split.rows);
#pragma omp parallel for if (parts > 1)
  for (int64_t part = 0; part < parts; ++part) {
    MultiplyOnOneThread(PartOf(product, part / across * split.rows, split.rows,
                               part % across * split.columns, split.columns));
  }
}

}  // namespace ablate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::cpu {

HWY_EXPORT(MultiplyOnAllThreads);

void Multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(MultiplyOnAllThreads)(product); }

}  // namespace ablate::cpu
#endif
