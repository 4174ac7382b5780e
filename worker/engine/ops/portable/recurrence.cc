// The portable form of the recurrence: matrix products inside chunks, for all chunks at once, and a
// loop that hands the state from one to the next.
//
// A decay between two positions comes from the logarithms between them alone, never from the
// difference of two running sums. So nothing overflows, and one huge decay costs the rest no digit.

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {
namespace {

constexpr int64_t kRecurrenceChunk = 64;

// Holds [chunks, B, heads, C, channels] tensors.
class ChunkedRecurrence {
 public:
  ChunkedRecurrence(const RecurrenceInput& in, at::ScalarType dtype)
      // The delta rule takes differences of its products, which bf16 would leave no digit of.
      : dtype_(in.delta_rule ? at::kFloat : dtype),
        delta_rule_(in.delta_rule),
        length_(in.v.size(1)),
        chunk_(std::min(kRecurrenceChunk, static_cast<int64_t>(std::bit_ceil<uint64_t>(length_)))),
        q_(Chunked(in.q)),
        k_(Chunked(in.k)),
        v_(Chunked(in.v)),
        // Bounded, since the sums below multiply it by 0.
        log_decay_(Chunked(in.log_decay.clamp_min(-1e4))),
        strength_(in.strength.defined() ? Chunked(in.strength.unsqueeze(3)) : Tensor()),
        up_to_(log_decay_.new_ones({chunk_, chunk_}).triu_()) {
    if (log_decay_.size(-1) > 1) return;
    const Tensor between = up_to_.unsqueeze(2) * (1 - up_to_).unsqueeze(1);
    pair_decays_ = DecayOver(between.flatten(1)).squeeze(-1).unflatten(-1, {chunk_, chunk_}).tril();
  }

  // The outputs [B, L, H, V], and the last state.
  std::pair<Tensor, Tensor> From(Tensor state) const {
    const Tensor from_start = DecayOver(up_to_);
    const Tensor keys_at_end = (k_ * DecayOver(1 - up_to_)).mT();
    const Tensors fadings = from_start.select(-2, -1).unsqueeze(-1).unbind();
    Tensor written = strength_.defined() ? strength_ * v_ : v_;
    Tensors starts;
    const auto advance = [&](const Tensor& addition) {
      starts.push_back(state);
      state = addition.addcmul(fadings[starts.size() - 1], state);
    };
    if (delta_rule_) {
      // What a position writes is linear in its chunk's first state. Solve for both parts at once.
      const Tensors parts =
          at::linalg_solve_triangular(strength_ * Pairs(k_),
                                      at::cat({written, strength_ * from_start * k_}, -1),
                                      /*upper=*/false, /*left=*/true, /*unitriangular=*/true)
              .split_with_sizes({v_.size(-1), k_.size(-1)}, -1);
      Tensors values = parts[0].unbind();
      const Tensors readers = parts[1].unbind();
      const Tensors keys = keys_at_end.unbind();
      for (size_t chunk = 0; chunk < keys.size(); ++chunk) {
        values[chunk] = values[chunk] - readers[chunk].matmul(state);
        advance(keys[chunk].matmul(values[chunk]));
      }
      written = at::stack(values);
    } else {
      for (const Tensor& addition : Product(keys_at_end, written).unbind()) advance(addition);
    }
    const Tensor out = Product(q_ * from_start, at::stack(starts)) + Product(Pairs(q_), written);
    return {out.to(v_.scalar_type()).permute({1, 0, 3, 2, 4}).flatten(1, 2).narrow(1, 0, length_),
            state};
  }

 private:
  // From [B, L, heads, channels]. The zeros at the end neither decay nor write.
  Tensor Chunked(const Tensor& x) const {
    const int64_t padding = -length_ & (chunk_ - 1);
    const Tensor padded = padding > 0 ? at::constant_pad_nd(x, {0, 0, 0, 0, 0, padding}) : x;
    return padded.unflatten(1, {-1, chunk_}).permute({1, 0, 3, 2, 4}).contiguous();
  }

  Tensor Product(const Tensor& a, const Tensor& b) const {
    return a.to(dtype_).matmul(b.to(dtype_));
  }

  // Each column of `spans` [C, N] marks some positions of a chunk. To [..., N, K or 1].
  Tensor DecayOver(const Tensor& spans) const {
    const Tensor rows = log_decay_.mT();
    return rows.flatten(0, -2).mm(spans).exp().unflatten(0, rows.sizes().slice(0, 4)).mT();
  }

  // [..., C, C]: the product of row i with key j, as that has decayed by then, or 0 for j > i.
  Tensor Pairs(const Tensor& rows) const {
    if (pair_decays_.defined()) return Product(rows, k_.mT()) * pair_decays_;

    // With a decay for each channel, blocks of 1, 2, 4, ... positions are joined in twos. A block
    // has its rows decayed from its start and its keys to its end, which is where two blocks meet.
    Tensor whole = log_decay_.exp().unsqueeze(-2);
    Tensor later = rows.unsqueeze(-2) * whole;
    Tensor earlier = k_.unsqueeze(-2).to(at::kFloat).expand_as(whole);
    Tensor pairs = (rows.unsqueeze(-2) * earlier).sum(-1, /*keepdim=*/true);
    const auto twos = [](const Tensor& x) { return x.unflatten(-3, {-1, 2}).unbind(-3); };
    for (int64_t size = 1; size < chunk_; size *= 2) {
      const Tensors a = twos(later);
      const Tensors k = twos(earlier);
      const Tensors decay = twos(whole);
      const Tensors within = twos(pairs);
      const Tensor across = size < 8 ? (a[1].unsqueeze(-2) * k[0].unsqueeze(-3)).sum(-1)
                                     : Product(a[1], k[0].mT()).to(at::kFloat);
      pairs = at::cat({at::constant_pad_nd(within[0], {0, size}), at::cat({across, within[1]}, -1)},
                      -2);
      if (2 * size == chunk_) break;
      later = at::cat({a[0], a[1] * decay[0]}, -2);
      earlier = at::cat({k[0] * decay[1], k[1]}, -2);
      whole = decay[0] * decay[1];
    }
    return pairs.squeeze(-3);
  }

  at::ScalarType dtype_;  // Of the products.
  bool delta_rule_;
  int64_t length_;
  int64_t chunk_;
  Tensor q_;
  Tensor k_;
  Tensor v_;
  Tensor log_decay_;
  Tensor strength_;
  Tensor up_to_;        // [C, C]: 1 where the row is at most the column.
  Tensor pair_decays_;  // [..., C, C], where a head has one decay.
};

}  // namespace

Tensor Kernels::Recurrence(const RecurrenceInput& in, const Tensor& state) const {
  if (state.defined()) {
    const auto [out, last] = ChunkedRecurrence(in, dtype_).From(state);
    state.copy_(last);
    return out;
  }
  // The chunks' maps and states are several times the size of the inputs.
  const auto recur = [dtype = dtype_, delta_rule = in.delta_rule](const Tensors& x) {
    const Tensor zeros = x[3].new_zeros({x[2].size(0), x[2].size(2), x[1].size(3), x[2].size(3)});
    const RecurrenceInput input{x[0], x[1], x[2], x[3], x[4], delta_rule};
    return Tensors{ChunkedRecurrence(input, dtype).From(zeros).first};
  };
  return Recomputed(recur, {in.q, in.k, in.v, in.log_decay, in.strength})[0];
}

}  // namespace ablate
