// Causal attention, a head to a thread, in tiles of queries by keys. Tiles above the diagonal or
// behind the window are never computed, and the backward pass computes each tile's weights again.

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/engine/ops/cpu/attention.cc"
#include <hwy/foreach_target.h>

#include "worker/engine/ops/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kQueries = 48;
// A multiple of kQueries, so that each query sees the first key of every tile that it meets.
constexpr int64_t kKeys = 4 * kQueries;

// A matrix whose rows are padded to whole vectors.
struct Packed {
  float* data;
  int64_t stride;

  float* Row(int64_t row) const { return data + row * stride; }
  Matrix From(int64_t row) const { return {Row(row), stride, 1}; }
  Matrix Transposed() const { return {data, 1, stride}; }
};

// One head of one sequence, with its operands copied where the cache can hold them.
class Head {
 public:
  Head(const AttentionPass& pass, int64_t index)
      : pass_(pass),
        length_(pass.shape.length),
        key_width_(pass.shape.channels),
        value_width_(pass.value_channels),
        scale_(1 / std::sqrt(static_cast<float>(key_width_))),
        batch_(index / pass.shape.heads),
        head_(index % pass.shape.heads),
        normalizers_(pass.normalizers + index * length_) {}

  void Forward() {
    const Packed keys_by_channel = TransposedTiles(KeyMatrix(pass_.k), key_width_);
    const Packed values = Copy(KeyMatrix(pass_.v), length_, value_width_);
    const Packed queries = Take(kQueries, key_width_);
    const Packed weights = Take(kQueries, kKeys);
    const Packed totals = Take(kQueries, value_width_);
    for (int64_t first = 0; first < length_; first += kQueries) {
      const int64_t rows = LoadQueries(first, queries);
      std::array<float, kQueries> sums{};
      std::array<float, kQueries> peaks{};
      const int64_t start = FirstKeyOfTile(first);
      for (int64_t key = start, columns = 0; key < first + rows; key += columns) {
        columns = std::min(kKeys - key % kKeys, first + rows - key);
        MultiplyPacked({rows, columns, key_width_, queries.From(0),
                        FromKey(keys_by_channel, key, key_width_), weights.data, weights.stride});
        for (int64_t i = 0; i < rows; ++i) {
          float* row = weights.Row(i);
          const int64_t visible = std::min(columns, first + i + 1 - key);
          const int64_t hidden = std::clamp<int64_t>(FirstKey(first + i) - key, 0, visible);
          if (pass_.taylor) {
            sums[i] += TaylorAndSum(row, visible);
          } else if (hidden < visible) {
            const bool has_begun = key > FirstKey(first + i);
            const float peak =
                std::max(MaxOf(row + hidden, visible - hidden), has_begun ? peaks[i] : row[hidden]);
            if (has_begun && peak > peaks[i]) {
              const float fading = std::exp(peaks[i] - peak);
              Scale(totals.Row(i), fading, value_width_, totals.Row(i));
              sums[i] *= fading;
            }
            peaks[i] = peak;
            sums[i] += ExpAndSum(row + hidden, peak, visible - hidden);
          }
          std::fill_n(row, hidden, 0.0F);
          std::fill(row + visible, row + columns, 0.0F);
        }
        MultiplyPacked({rows, value_width_, columns, weights.From(0), values.From(key), totals.data,
                        totals.stride, key > start});
      }
      for (int64_t i = 0; i < rows; ++i) {
        Scale(totals.Row(i), 1 / sums[i], value_width_,
              DenseRow(pass_.out, first + i, value_width_));
        normalizers_[first + i] = pass_.taylor ? sums[i] : peaks[i] + std::log(sums[i]);
      }
    }
  }

  void Backward() {
    const Packed keys_by_channel = TransposedTiles(KeyMatrix(pass_.k), key_width_);
    const Packed values_by_channel = TransposedTiles(KeyMatrix(pass_.v), value_width_);
    const Packed keys = Copy(KeyMatrix(pass_.k), length_, key_width_);
    const Packed d_keys = Zeros(length_, key_width_);
    const Packed d_values = Zeros(length_, value_width_);
    const Packed queries = Take(kQueries, key_width_);
    const Packed d_queries = Take(kQueries, key_width_);
    const Packed d_out = Take(kQueries, value_width_);
    const Packed weights = Take(kQueries, kKeys);
    const Packed d_scores = Take(kQueries, kKeys);
    for (int64_t first = 0; first < length_; first += kQueries) {
      const int64_t rows = LoadQueries(first, queries);
      Pack({DenseRow(pass_.d_out, first, value_width_), pass_.shape.heads * value_width_, 1}, rows,
           value_width_, d_out.data, d_out.stride);
      std::array<float, kQueries> means{};
      for (int64_t i = 0; i < rows; ++i) {
        means[i] = Dot(d_out.Row(i), DenseRow(pass_.out, first + i, value_width_), value_width_);
      }
      const int64_t start = FirstKeyOfTile(first);
      for (int64_t key = start, columns = 0; key < first + rows; key += columns) {
        columns = std::min(kKeys - key % kKeys, first + rows - key);
        MultiplyPacked({rows, columns, key_width_, queries.From(0),
                        FromKey(keys_by_channel, key, key_width_), weights.data, weights.stride});
        MultiplyPacked({rows, columns, value_width_, d_out.From(0),
                        FromKey(values_by_channel, key, value_width_), d_scores.data,
                        d_scores.stride});
        for (int64_t i = 0; i < rows; ++i) {
          DifferentiateRow(weights.Row(i), d_scores.Row(i), first + i + 1 - key, columns,
                           normalizers_[first + i], means[i]);
          const int64_t hidden = std::clamp<int64_t>(FirstKey(first + i) - key, 0, columns);
          std::fill_n(weights.Row(i), hidden, 0.0F);
          std::fill_n(d_scores.Row(i), hidden, 0.0F);
        }
        MultiplyPacked({columns, value_width_, rows, weights.Transposed(), d_out.From(0),
                        d_values.Row(key), d_values.stride, true});
        MultiplyPacked({columns, key_width_, rows, d_scores.Transposed(), queries.From(0),
                        d_keys.Row(key), d_keys.stride, true});
        MultiplyPacked({rows, key_width_, columns, d_scores.From(0), keys.From(key), d_queries.data,
                        d_queries.stride, key > start});
      }
      for (int64_t i = 0; i < rows; ++i) {
        Scale(d_queries.Row(i), scale_, key_width_, DenseRow(pass_.d_q, first + i, key_width_));
      }
    }
    for (int64_t j = 0; j < length_; ++j) {
      Scale(d_keys.Row(j), 1, key_width_, DenseRow(pass_.d_k, j, key_width_));
      Scale(d_values.Row(j), 1, value_width_, DenseRow(pass_.d_v, j, value_width_));
    }
  }

 private:
  int64_t FirstKey(int64_t query) const {
    return pass_.window > 0 ? std::max<int64_t>(query + 1 - pass_.window, 0) : 0;
  }
  // At a whole vector, so that no load passes the end of a tile's row.
  int64_t FirstKeyOfTile(int64_t first_query) const {
    return FirstKey(first_query) / kLanes * kLanes;
  }

  // The rest of a key's tile, of those that TransposedTiles made.
  static Matrix FromKey(const Packed& tiles, int64_t key, int64_t width) {
    return {tiles.Row(key / kKeys * width) + key % kKeys, tiles.stride, 1};
  }

  // Twice 1 + s + s²/2, in a form that stays positive under any rounding.
  static Vec Taylor(Vec shifted) { return hn::MulAdd(shifted, shifted, Splat(1)); }

  static float TaylorAndSum(float* row, int64_t width) {
    Vec sum = Splat(0);
    ForEachPiece(width, [&](auto at) {
      const Vec weight =
          hn::IfThenElseZero(hn::FirstN(kTag, at.count), Taylor(at.Load(row) + Splat(1)));
      at.Store(weight, row);
      sum += weight;
    });
    return SumOf(sum);
  }

  // Turns a row of scores into its weights, and their gradient into that of the scores.
  void DifferentiateRow(float* scores, float* gradient, int64_t visible, int64_t columns,
                        float normalizer, float mean) const {
    for (int64_t j = 0; j < columns; j += kLanes) {
      Vec weight = hn::Load(kTag, scores + j);
      Vec slope;
      if (pass_.taylor) {
        const Vec shifted = weight + Splat(1);
        weight = Taylor(shifted) * Splat(1 / normalizer);
        slope = shifted * Splat(2 / normalizer);
      } else {
        slope = weight = Exp(weight - Splat(normalizer));
      }
      const auto seen = hn::FirstN(kTag, std::clamp<int64_t>(visible - j, 0, kLanes));
      hn::Store(hn::IfThenElseZero(seen, weight), kTag, scores + j);
      hn::Store(hn::IfThenElseZero(seen, slope * (hn::Load(kTag, gradient + j) - Splat(mean))),
                kTag, gradient + j);
    }
  }

  // Scaled. Returns how many there are.
  int64_t LoadQueries(int64_t first, const Packed& queries) const {
    const int64_t rows = std::min(kQueries, length_ - first);
    Pack({RowOf(pass_.q, batch_, first, head_), pass_.q.position_stride, 1}, rows, key_width_,
         queries.data, queries.stride);
    Scale(queries.data, scale_, rows * queries.stride, queries.data);
    return rows;
  }

  Matrix KeyMatrix(const HeadArray& array) const {
    return {RowOf(array, batch_, 0, head_ / pass_.group), array.position_stride, 1};
  }

  float* DenseRow(void* array, int64_t position, int64_t width) const {
    return static_cast<float*>(array) +
           ((batch_ * length_ + position) * pass_.shape.heads + head_) * width;
  }

  Packed Take(int64_t rows, int64_t columns) {
    thread_local std::array<Scratch, 10> scratch;
    const int64_t stride = RoundUp(columns, kLanes);
    return {scratch.at(taken_++).Reserve(rows * stride), stride};
  }

  Packed Zeros(int64_t rows, int64_t columns) {
    const Packed packed = Take(rows, columns);
    std::fill_n(packed.data, rows * packed.stride, 0.0F);
    return packed;
  }

  Packed Copy(const Matrix& source, int64_t rows, int64_t columns) {
    const Packed packed = Take(rows, columns);
    Pack(source, rows, columns, packed.data, packed.stride);
    return packed;
  }

  // `source` [L, width] as one [width, kKeys] matrix after another.
  Packed TransposedTiles(const Matrix& source, int64_t width) {
    const Packed packed = Take(RoundUp(length_, kKeys) / kKeys * width, kKeys);
    for (int64_t key = 0; key < length_; key += kKeys) {
      Pack({source.data + key * source.row_stride, 1, source.row_stride}, width,
           std::min(kKeys, length_ - key), packed.Row(key / kKeys * width), packed.stride);
    }
    return packed;
  }

  const AttentionPass& pass_;
  int64_t length_;
  int64_t key_width_;
  int64_t value_width_;
  float scale_;
  int64_t batch_;
  int64_t head_;
  float* normalizers_;
  size_t taken_ = 0;
};

}  // namespace

void AttendAllHeads(const AttentionPass& pass, bool backward) {
#pragma omp parallel for
  for (int64_t index = 0; index < pass.shape.batch * pass.shape.heads; ++index) {
    Head head(pass, index);
    backward ? head.Backward() : head.Forward();
  }
}

}  // namespace ablate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::cpu {

HWY_EXPORT(AttendAllHeads);

void Attention(const AttentionPass& pass) { HWY_DYNAMIC_DISPATCH(AttendAllHeads)(pass, false); }

void AttentionGradient(const AttentionPass& pass) {
  HWY_DYNAMIC_DISPATCH(AttendAllHeads)(pass, true);
}

}  // namespace ablate::cpu
#endif
