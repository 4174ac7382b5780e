#pragma once

#include <cstring>

#include "worker/engine/ops/cuda/device.cuh"

// Products in which a warp multiplies 16 rows of its own by tiles in shared memory: on tensor cores
// in bf16, and by plain arithmetic in float32. Both lay a result out as tensor cores do.
namespace ablate::cuda {

inline constexpr int kWarpRows = 16;
inline constexpr int kRowLanes = 4;  // That hold one row.

// A lane holds two adjacent columns in every eight, of two rows that are eight apart.
inline __device__ int LaneRow(int half) { return Lane() / kRowLanes + 8 * half; }
inline __device__ int LaneColumn(int block) { return 8 * block + Lane() % kRowLanes * 2; }

// Rows in global memory. What is computed for those from `count` on is never stored.
template <typename T>
struct Rows {
  // The last one, for those past the end.
  __device__ T* Row(int row) const { return data + min(row, count - 1) * stride; }

  T* data;
  int64_t stride;
  int count;
};

// The product of two rows, by the lanes that hold one.
template <int kColumns, typename T>
__device__ float RowProduct(const T* a, const T* b) {
  float part = 0;
#pragma unroll
  for (int block = 0; block < kColumns / 8; ++block) {
    const auto left = Floats<2>::Load(a + LaneColumn(block));
    const auto right = Floats<2>::Load(b + LaneColumn(block));
    part += left[0] * right[0] + left[1] * right[1];
  }
  return LaneSum<kRowLanes>(part);
}

// 16 rows of floats.
template <int kColumns>
struct Sums {
  template <typename Visit>
  __device__ void ForEach(const Visit& visit) {
#pragma unroll
    for (int block = 0; block < kColumns / 8; ++block) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        visit(block, i, /*half=*/i / 2, /*column=*/LaneColumn(block) + i % 2);
    }
  }

  // Each half of the rows times its factor.
  template <typename T>
  __device__ void Store(const Rows<T>& rows, int first, Floats<2> factors) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = first + LaneRow(half);
      const int i = 2 * half;
#pragma unroll
      for (int block = 0; block < kColumns / 8; ++block) {
        const Floats<2> pair = {{at[block][i] * factors[half], at[block][i + 1] * factors[half]}};
        if (row < rows.count) pair.Store(rows.Row(row) + LaneColumn(block));
      }
    }
  }

  float at[kColumns / 8][4] = {};
};

// 16 rows as the left side of a product.
template <typename T, int kColumns>
struct Factor;

// They are read from the cache for each product, since the registers could not hold them.
template <int kColumns>
struct Factor<float, kColumns> {
  __device__ Factor(const Rows<float>& rows, int first)
      : halves{rows.Row(first + LaneRow(0)), rows.Row(first + LaneRow(1))} {}

  const float* halves[2];
};

template <int kColumns>
struct Factor<Bf16, kColumns> {
  __device__ Factor(const Rows<Bf16>& rows, int first) {
#pragma unroll
    for (int i = 0; i < kColumns / 4; ++i) {
      const Bf16* pair = rows.Row(first + LaneRow(i % 2)) + LaneColumn(i / 2);
      pairs[i / 4][i % 4] = *reinterpret_cast<const uint32_t*>(pair);
    }
  }

  __device__ explicit Factor(const Sums<kColumns>& sums) {
#pragma unroll
    for (int i = 0; i < kColumns / 4; ++i) {
      const int first = i % 2 * 2;
      const __nv_bfloat162 pair =
          __floats2bfloat162_rn(sums.at[i / 2][first], sums.at[i / 2][first + 1]);
      memcpy(&pairs[i / 4][i % 4], &pair, sizeof pair);
    }
  }

  uint32_t pairs[kColumns / 16][4];
};

template <typename T, int kRows, int kColumns>
struct alignas(16) SharedTile {
  static constexpr int kPiece = 16 / sizeof(T);

  // Starts an asynchronous copy, by the whole block. Rows past the end become zeros.
  __device__ void Fetch(const Rows<T>& rows, int first) {
    for (int piece = Thread(); piece < kRows * kColumns / kPiece; piece += Threads()) {
      const int row = piece / (kColumns / kPiece);
      const int column = piece % (kColumns / kPiece) * kPiece;
      if (first + row < rows.count) {
        __pipeline_memcpy_async(&at[row][column], rows.Row(first + row) + column, 16);
      } else {
        Floats<kPiece>{}.Store(&at[row][column]);
      }
    }
  }

  // `left` times this tile's transpose.
  __device__ Sums<kRows> Dots(const Factor<Bf16, kColumns>& left) const {
    Sums<kRows> sums;
#pragma unroll
    for (int column = 0; column < kColumns; column += 16) {
#pragma unroll
      for (int row = 0; row < kRows; row += 16) {
        uint32_t right[4];
        LoadMatrices(&at[row + Lane() % 8 + Lane() / 16 * 8][column + Lane() / 8 % 2 * 8], right);
        MultiplyMatrices(left.pairs[column / 16], right, sums.at[row / 8]);
        MultiplyMatrices(left.pairs[column / 16], right + 2, sums.at[row / 8 + 1]);
      }
    }
    return sums;
  }

  __device__ Sums<kRows> Dots(const Factor<float, kColumns>& left) const {
    Sums<kRows> sums;
#pragma unroll 2
    for (int channel = 0; channel < kColumns; channel += 4) {
      const Floats<4> own[2] = {Floats<4>::Load(left.halves[0] + channel),
                                Floats<4>::Load(left.halves[1] + channel)};
      sums.ForEach([&](int block, int i, int half, int row) {
        const auto other = Floats<4>::Load(&at[row][channel]);
        for (int j = 0; j < 4; ++j) sums.at[block][i] += own[half][j] * other[j];
      });
    }
    return sums;
  }

  // Adds `weights` times this tile to `sums`.
  __device__ void AddWeighted(const Sums<kRows>& weights, Sums<kColumns>& sums) const {
    if constexpr (std::is_same_v<T, Bf16>) {
      const Factor<Bf16, kRows> left(weights);
#pragma unroll
      for (int row = 0; row < kRows; row += 16) {
#pragma unroll
        for (int column = 0; column < kColumns; column += 16) {
          uint32_t right[4];
          LoadTransposedMatrices(&at[row + Lane() % 16][column + Lane() / 16 * 8], right);
          MultiplyMatrices(left.pairs[row / 16], right, sums.at[column / 8]);
          MultiplyMatrices(left.pairs[row / 16], right + 2, sums.at[column / 8 + 1]);
        }
      }
    } else {
      // A row's lanes take turns at handing their weights to the others.
#pragma unroll 1
      for (int owner = 0; owner < kRowLanes; ++owner) {
#pragma unroll
        for (int held = 0; held < kRows / 4; ++held) {
          const float* own = weights.at[held / 2] + held % 2;
          AddRow(held / 2 * 8 + 2 * owner + held % 2,
                 {{__shfl_sync(kAllLanes, own[0], owner, kRowLanes),
                   __shfl_sync(kAllLanes, own[2], owner, kRowLanes)}},
                 sums);
        }
      }
    }
  }

  __device__ void AddRow(int row, Floats<2> weights, Sums<kColumns>& sums) const {
#pragma unroll
    for (int block = 0; block < kColumns / 8; ++block) {
      const auto pair = Floats<2>::Load(&at[row][LaneColumn(block)]);
      for (int i = 0; i < 4; ++i) sums.at[block][i] += weights[i / 2] * pair[i % 2];
    }
  }

  T at[kRows][kColumns + kPiece];  // The padding spreads a column over the memory's banks.
};

}  // namespace ablate::cuda
