// Taylor attention that keeps no map. A block owns 64 rows of one head, queries or keys,
// and walks over tiles of the other kind. The backward pass is one kernel for each kind, so that no
// two blocks add to the same number and the result is the same every time.

#include "worker/engine/ops/cuda/launches.h"
#include "worker/engine/ops/cuda/tiles.cuh"

namespace ablate::cuda {
namespace {

constexpr int kBlockRows = 64;
constexpr int kThreads = kBlockRows / kWarpRows * kWarp;

// One head of one sequence, as one warp sees it.
template <typename T, int D>
struct Head {
  // Four tiles fit in the 48 KB of shared memory that every GPU gives a block.
  static constexpr int kTileRows = std::min<int>(kBlockRows, 8192 / D / sizeof(T));
  using Tile = SharedTile<T, kTileRows, D>;

  __device__ Head(const TaylorPass& pass, unsigned block)
      : pass(pass),
        length(static_cast<int>(pass.shape.length)),
        batch(Block() / pass.shape.heads),
        head(Block() % pass.shape.heads),
        block_start(static_cast<int>(block) * kBlockRows),
        start(block_start + Warp() * kWarpRows) {}

  __device__ Rows<T> Strided(const HeadArray& array, int64_t index) const {
    return {RowOf<T>(array, batch, 0, index), array.position_stride, length};
  }
  __device__ Rows<T> queries() const { return Strided(pass.q, head); }
  __device__ Rows<T> keys() const { return Strided(pass.k, head / pass.group); }
  __device__ Rows<T> values() const { return Strided(pass.v, head / pass.group); }
  __device__ Rows<T> Dense(void* array) const {
    const int64_t stride = pass.shape.heads * D;
    return {static_cast<T*>(array) + stride * length * batch + head * D, stride, length};
  }
  // A position's entry in a [B, H, L] array; the last one's for those past the end.
  __device__ float& Entry(float* array, int position) const {
    return array[Block() * length + min(position, length - 1)];
  }

  // Calls visit(first, a's tile, b's tile, masked) from row `begin` to `end`, fetching one ahead.
  // `masked` is a constant that is true where the tile may cross the diagonal or the end.
  template <typename Visit>
  __device__ void Walk(const Rows<T>& a, const Rows<T>& b, int begin, int end,
                       const Visit& visit) const {
    __shared__ Tile tiles[2][2];
    const auto fetch = [&](int first, int stage) {
      tiles[stage][0].Fetch(a, first);
      tiles[stage][1].Fetch(b, first);
      __pipeline_commit();
    };
    fetch(begin, 0);
    for (int first = begin, stage = 0; first < end; first += kTileRows, stage ^= 1) {
      __pipeline_wait_prior(0);
      __syncthreads();
      if (first + kTileRows < end) fetch(first + kTileRows, stage ^ 1);
      if (first / kBlockRows == block_start / kBlockRows || first + kTileRows > length) {
        visit(first, tiles[stage][0], tiles[stage][1], std::true_type());
      } else {
        visit(first, tiles[stage][0], tiles[stage][1], std::false_type());
      }
    }
  }

  template <typename Visit>
  __device__ void WalkKeys(const Visit& visit) const {
    Walk(keys(), values(), 0, min(block_start + kBlockRows, length), visit);
  }

  const TaylorPass& pass;
  int length;
  int64_t batch;
  int64_t head;
  int block_start;
  int start;
};

// The blocks with the most work start first.
__device__ unsigned LastBlockFirst() { return gridDim.y - 1 - blockIdx.y; }

// The weights are (s + 1)² + 1, which is twice 1 + s + s²/2.
template <typename T, int D>
__global__ void __launch_bounds__(kThreads) ForwardKernel(const __grid_constant__ TaylorPass pass) {
  const Head<T, D> head(pass, LastBlockFirst());
  const Factor<T, D> queries(head.queries(), head.start);
  Sums<D> out;
  float sums[2] = {};
  head.WalkKeys([&](int first, const auto& keys, const auto& values, auto masked) {
    auto weights = keys.Dots(queries);
    weights.ForEach([&](int block, int i, int half, int column) {
      const float shifted = weights.at[block][i] * pass.scale + 1;
      const bool hidden = masked && first + column > head.start + LaneRow(half);
      sums[half] += weights.at[block][i] = hidden ? 0 : shifted * shifted + 1;
    });
    values.AddWeighted(weights, out);
  });
  for (int half = 0; half < 2; ++half) {
    sums[half] = LaneSum<kRowLanes>(sums[half]);
    const int row = head.start + LaneRow(half);
    if (row < head.length && LaneColumn(0) == 0) head.Entry(pass.normalizers, row) = sums[half];
  }
  out.Store(head.Dense(pass.out), head.start, {{1 / sums[0], 1 / sums[1]}});
}

// It also leaves each row's d_out · out for the keys' kernel.
template <typename T, int D>
__global__ void __launch_bounds__(kThreads)
    QueryGradientKernel(const __grid_constant__ TaylorPass pass) {
  const Head<T, D> head(pass, LastBlockFirst());
  const Factor<T, D> queries(head.queries(), head.start);
  const Factor<T, D> d_out(head.Dense(pass.d_out), head.start);
  float means[2];
  Floats<2> factors;
  for (int half = 0; half < 2; ++half) {
    const int row = head.start + LaneRow(half);
    means[half] = RowProduct<D>(head.Dense(pass.d_out).Row(row), head.Dense(pass.out).Row(row));
    if (row < head.length && LaneColumn(0) == 0) head.Entry(pass.row_scratch, row) = means[half];
    factors[half] = 2 * pass.scale / head.Entry(pass.normalizers, row);
  }

  Sums<D> d_queries;
  head.WalkKeys([&](int first, const auto& keys, const auto& values, auto masked) {
    const auto scores = keys.Dots(queries);
    auto d_scores = values.Dots(d_out);
    d_scores.ForEach([&](int block, int i, int half, int column) {
      const float shifted = scores.at[block][i] * pass.scale + 1;
      const bool hidden = masked && first + column > head.start + LaneRow(half);
      d_scores.at[block][i] = hidden ? 0 : shifted * (d_scores.at[block][i] - means[half]);
    });
    keys.AddWeighted(d_scores, d_queries);
  });
  d_queries.Store(head.Dense(pass.d_q), head.start, factors);
}

template <typename T, int D>
__global__ void __launch_bounds__(kThreads)
    KeyGradientKernel(const __grid_constant__ TaylorPass pass) {
  const Head<T, D> head(pass, blockIdx.y);
  const Factor<T, D> keys(head.keys(), head.start);
  const Factor<T, D> values(head.values(), head.start);
  Sums<D> d_keys;
  Sums<D> d_values;
  const auto visit = [&](int first, const auto& queries, const auto& d_out, auto masked) {
    auto weights = queries.Dots(keys);
    auto d_scores = d_out.Dots(values);
    weights.ForEach([&](int block, int i, int half, int column) {
      const int query = first + column;
      const bool hidden = masked && (query < head.start + LaneRow(half) || query >= head.length);
      const float inverse = hidden ? 0 : __fdividef(1, head.Entry(pass.normalizers, query));
      const float shifted = weights.at[block][i] * pass.scale + 1;
      weights.at[block][i] = (shifted * shifted + 1) * inverse;
      d_scores.at[block][i] =
          shifted * inverse * (d_scores.at[block][i] - head.Entry(pass.row_scratch, query));
    });
    d_out.AddWeighted(weights, d_values);
    queries.AddWeighted(d_scores, d_keys);
  };
  head.Walk(head.queries(), head.Dense(pass.d_out), head.block_start, head.length, visit);
  d_keys.Store(head.Dense(pass.d_k), head.start, {{2 * pass.scale, 2 * pass.scale}});
  d_values.Store(head.Dense(pass.d_v), head.start, {{1, 1}});
}

template <typename T, int D>
void LaunchKernels(const TaylorPass& pass, bool backward) {
  const dim3 blocks(Blocks(pass.shape.batch * pass.shape.heads, 1),
                    Blocks(pass.shape.length, kBlockRows));
  if (backward) {
    Launch(QueryGradientKernel<T, D>, blocks, kThreads, pass);
    Launch(KeyGradientKernel<T, D>, blocks, kThreads, pass);
  } else {
    Launch(ForwardKernel<T, D>, blocks, kThreads, pass);
  }
}

template <typename T>
void LaunchForHeadSize(const TaylorPass& pass, bool backward) {
  if (pass.shape.channels == 32) return LaunchKernels<T, 32>(pass, backward);
  if (pass.shape.channels == 64) return LaunchKernels<T, 64>(pass, backward);
  LaunchKernels<T, 128>(pass, backward);
}

}  // namespace

void TaylorAttention(const TaylorPass& pass, bool bf16) {
  (bf16 ? LaunchForHeadSize<Bf16> : LaunchForHeadSize<float>)(pass, /*backward=*/false);
}

void TaylorAttentionGradient(const TaylorPass& pass, bool bf16) {
  (bf16 ? LaunchForHeadSize<Bf16> : LaunchForHeadSize<float>)(pass, /*backward=*/true);
}

}  // namespace ablate::cuda
