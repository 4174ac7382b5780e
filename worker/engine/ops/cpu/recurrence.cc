// The recurrence, a head to a thread and a position at a time. The state stays in the first cache,
// where this takes no more arithmetic than chunks would.
//
// Below, P is the state at a position after its decay and before its write, and E is the gradient
// by the state after that write, from the later positions alone. Both move by the same step. The
// backward pass runs E twice and P once more, each transposed or not so that its sums are down the
// columns. So it keeps no state of the forward pass.

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/engine/ops/cpu/recurrence.cc"
#include <hwy/foreach_target.h>

#include "worker/engine/ops/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::cpu::HWY_NAMESPACE {
namespace {

// The decay's gradient is a running sum. It starts afresh this often, so that no rounding piles up.
constexpr int64_t kAnchorEvery = 32;

// A matrix whose rows are padded with zeros to whole vectors.
struct Rows {
  float* data = nullptr;
  int64_t count = 0;
  int64_t stride = 0;

  float* operator[](int64_t row) const { return data + row * stride; }
};

// Adds an outer product to the state.
struct Write {
  const float* by_row;
  const float* by_column;
};

// Sums the state's rows.
struct Read {
  const float* by_row;
  float* sums;
};

enum class Decay { kByRow, kByColumn };

// The writes, then the decay, then the reads.
template <Decay kDecay, size_t kWrites, size_t kReads>
struct Step {
  std::array<Write, kWrites> writes;
  const float* decay;
  std::array<Read, kReads> reads;

  HWY_INLINE void On(const Rows& state) const {
    int64_t column = 0;
    for (; column + 4 * kLanes <= state.stride; column += 4 * kLanes) OnColumns<4>(state, column);
    if (column + 2 * kLanes <= state.stride) {
      OnColumns<2>(state, column);
      column += 2 * kLanes;
    }
    if (column < state.stride) OnColumns<1>(state, column);
  }

  template <int64_t kVectors>
  HWY_NOINLINE void OnColumns(const Rows& state, int64_t column) const {
    const Step step = *this;  // Copies, which the stores below cannot alias.
    const Rows rows = state;
    Vec written[kWrites][kVectors];
    Vec decays[kVectors];
    Vec sums[kReads][kVectors];
    for (int64_t v = 0; v < kVectors; ++v) {
      const int64_t at = column + v * kLanes;
      for (size_t i = 0; i < kWrites; ++i) written[i][v] = hn::Load(kTag, writes[i].by_column + at);
      decays[v] = kDecay == Decay::kByColumn ? hn::Load(kTag, decay + at) : Splat(0);
      for (size_t i = 0; i < kReads; ++i) sums[i][v] = Splat(0);
    }
    for (int64_t row = 0; row < rows.count; ++row) {
      float* numbers = rows[row] + column;
      Vec now[kVectors];
      for (int64_t v = 0; v < kVectors; ++v) {
        now[v] = hn::Load(kTag, numbers + v * kLanes);
        for (size_t i = 0; i < kWrites; ++i)
          now[v] = hn::MulAdd(Splat(step.writes[i].by_row[row]), written[i][v], now[v]);
        now[v] *= kDecay == Decay::kByColumn ? decays[v] : Splat(step.decay[row]);
        for (size_t i = 0; i < kReads; ++i)
          sums[i][v] = hn::MulAdd(Splat(step.reads[i].by_row[row]), now[v], sums[i][v]);
      }
      for (int64_t v = 0; v < kVectors; ++v) hn::Store(now[v], kTag, numbers + v * kLanes);
    }
    for (size_t i = 0; i < kReads; ++i) {
      for (int64_t v = 0; v < kVectors; ++v)
        hn::Store(sums[i][v], kTag, step.reads[i].sums + column + v * kLanes);
    }
  }
};

// One head of one sequence, with its operands copied to adjacent rows.
template <bool kDeltaRule>
class RecurrentHead {
 public:
  RecurrentHead(const RecurrencePass& pass, int64_t index)
      : pass_(pass),
        length_(pass.shape.length),
        key_width_(pass.key_channels),
        value_width_(pass.shape.channels),
        batch_(index / pass.shape.heads),
        head_(index % pass.shape.heads),
        q_(Gather(pass.q, key_width_)),
        k_(Gather(pass.k, key_width_)),
        u_(Gather(pass.v, value_width_)),
        decays_(Decays()) {}

  void Forward() {
    const Rows state = Zeros(key_width_, value_width_);
    float* carried = pass_.state;
    if (carried) {
      carried += (batch_ * pass_.shape.heads + head_) * key_width_ * value_width_;
      Pack({carried, value_width_, 1}, key_width_, value_width_, state.data, state.stride);
    }
    const Rows sums = Zeros(2, value_width_);
    for (int64_t t = 0; t < length_; ++t) {
      Step<Decay::kByRow, 1, kTerms>{
          {{{k_[t - 1], u_[t - 1]}}}, decays_[t], Terms<Read>({q_[t], sums[0]}, {k_[t], sums[1]})}
          .On(state);
      const Vec strength = Splat(Strength(t));
      const Vec own = Splat(Dot(q_[t], k_[t], k_.stride));
      ForEachPiece(value_width_, [&](auto at) {
        const Vec error = at.Load(u_[t]) - at.Load(sums[1]);
        if (pass_.errors) at.Store(error, pass_.errors + Cell(t) * value_width_);
        at.Store(strength * error, u_[t]);
        at.Store(hn::MulAdd(own, strength * error, at.Load(sums[0])),
                 pass_.out + Cell(t) * value_width_);
      });
    }
    for (int64_t row = 0; carried && row < key_width_; ++row) {
      ForEachPiece(value_width_, [&](auto at) {
        const Vec last =
            hn::MulAdd(Splat(k_[length_ - 1][row]), at.Load(u_[length_ - 1]), at.Load(state[row]));
        at.Store(last, carried + row * value_width_);
      });
    }
  }

  void Backward() {
    d_out_ = Gather(pass_.d_out, value_width_);
    if (kDeltaRule) d_predicted_ = Positions(value_width_);
    DifferentiateValues();
    ReadThePast();
    DifferentiateKeys();
  }

 private:
  // The delta rule also reads the state with the key.
  static constexpr size_t kTerms = kDeltaRule ? 2 : 1;

  template <typename Term>
  static std::array<Term, kTerms> Terms(const Term& usual, [[maybe_unused]] const Term& delta) {
    if constexpr (kDeltaRule) {
      return {usual, delta};
    } else {
      return {usual};
    }
  }

  // By E. It also turns u_ from the errors into what was written.
  void DifferentiateValues() {
    const Rows later = Zeros(key_width_, value_width_);
    float* const sums = Zeros(1, value_width_).data;
    for (int64_t t = length_ - 1; t >= 0; --t) {
      Step<Decay::kByRow, kTerms, 1>{
          Terms<Write>({q_[t + 1], d_out_[t + 1]}, {k_[t + 1], d_predicted_[t + 1]}),
          decays_[t + 1],
          {{{k_[t], sums}}}}
          .On(later);
      const Vec strength = Splat(Strength(t));
      const Vec own = Splat(Dot(q_[t], k_[t], k_.stride));
      Vec d_strength = Splat(0);
      ForEachPiece(value_width_, [&](auto at) {
        const Vec d_u = hn::MulAdd(own, at.Load(d_out_[t]), at.Load(sums));
        d_strength = hn::MulAdd(d_u, at.Load(u_[t]), d_strength);
        at.Store(strength * d_u, pass_.d_v + Cell(t) * value_width_);
        if (kDeltaRule) hn::Store(hn::Neg(strength * d_u), kTag, d_predicted_[t] + at.offset);
        at.Store(strength * at.Load(u_[t]), u_[t]);
      });
      if (pass_.strength) pass_.d_strength[Cell(t)] = SumOf(d_strength);
    }
  }

  // By P, transposed: the parts of the gradients of q and k that come from reading it.
  void ReadThePast() {
    const Rows state = Zeros(value_width_, key_width_);
    d_q_read_ = Positions(key_width_);
    if (kDeltaRule) d_k_read_ = Positions(key_width_);
    anchors_ = Take(RoundUp(length_, kAnchorEvery) / kAnchorEvery, state.count * state.stride);
    for (int64_t t = 0; t < length_; ++t) {
      Step<Decay::kByColumn, 1, kTerms>{
          {{{u_[t - 1], k_[t - 1]}}},
          decays_[t],
          Terms<Read>({d_out_[t], d_q_read_[t]}, {d_predicted_[t], d_k_read_[t]})}
          .On(state);
      if (t % kAnchorEvery == 0)
        std::copy_n(state.data, anchors_.stride, anchors_[t / kAnchorEvery]);
    }
  }

  // By E, transposed. The log decay's gradient is the sum over a key channel of E ⊙ P, plus the
  // reads' terms, and from one position to the one before it that sum changes by the write's term.
  void DifferentiateKeys() {
    const Rows later = Zeros(value_width_, key_width_);
    float* const d_k_written = Zeros(1, key_width_).data;
    float* const d_log_decay = Zeros(1, key_width_).data;
    for (int64_t t = length_ - 1; t >= 0; --t) {
      Step<Decay::kByColumn, kTerms, 1>{
          Terms<Write>({d_out_[t + 1], q_[t + 1]}, {d_predicted_[t + 1], k_[t + 1]}),
          decays_[t + 1],
          {{{u_[t], d_k_written}}}}
          .On(later);
      const Vec d_own = Splat(Dot(u_[t], d_out_[t], u_.stride));
      Vec all_channels = Splat(0);
      ForEachPiece(key_width_, [&](auto at) {
        const Vec q = at.Load(q_[t]);
        const Vec k = at.Load(k_[t]);
        const Vec d_q = at.Load(d_q_read_[t]);
        const Vec d_k = kDeltaRule ? at.Load(d_k_read_[t]) : Splat(0);
        at.Store(hn::MulAdd(k, d_own, d_q), pass_.d_q + Cell(t) * key_width_);
        at.Store(hn::MulAdd(q, d_own, d_k + at.Load(d_k_written)),
                 pass_.d_k + Cell(t) * key_width_);

        Vec sum = hn::MulAdd(q, d_q, k * d_k);
        if (t % kAnchorEvery == 0) {
          const Rows past{anchors_[t / kAnchorEvery], later.count, later.stride};
          for (int64_t row = 0; row < later.count; ++row)
            sum = hn::MulAdd(at.Load(later[row]), at.Load(past[row]), sum);
        } else {
          sum += hn::NegMulAdd(k, at.Load(d_k_written), at.Load(d_log_decay));
        }
        // There it is exactly 0, and a huge logarithm would magnify what rounding leaves.
        sum = hn::IfThenZeroElse(at.Load(decays_[t]) == Splat(0), sum);
        at.Store(sum, d_log_decay);
        all_channels += sum;
      });
      if (pass_.decay_channels == 1) {
        pass_.d_log_decay[Cell(t)] = SumOf(all_channels);
      } else {
        Scale(d_log_decay, 1, key_width_, pass_.d_log_decay + Cell(t) * key_width_);
      }
    }
  }

  // In a dense [B, L, H].
  int64_t Cell(int64_t t) const { return (batch_ * length_ + t) * pass_.shape.heads + head_; }
  float Strength(int64_t t) const { return pass_.strength ? pass_.strength[Cell(t)] : 1; }

  HWY_NOINLINE Rows Take(int64_t rows, int64_t columns) {
    thread_local std::array<Scratch, 15> scratch;
    const int64_t stride = RoundUp(columns, kLanes);
    return {scratch.at(taken_++).Reserve(rows * stride), rows, stride};
  }

  Rows Zeros(int64_t rows, int64_t columns) {
    const Rows zeros = Take(rows, columns);
    std::fill_n(zeros.data, rows * zeros.stride, 0.0F);
    return zeros;
  }

  // A row for each position, with one of zeros before the first and after the last.
  HWY_NOINLINE Rows Positions(int64_t width) {
    const Rows all = Take(length_ + 2, width);
    std::fill_n(all[0], all.stride, 0.0F);
    std::fill_n(all[length_ + 1], all.stride, 0.0F);
    return {all[1], length_, all.stride};
  }

  HWY_NOINLINE Rows Gather(const HeadArray& array, int64_t width) {
    const Rows rows = Positions(width);
    Pack({RowOf(array, batch_, 0, head_), array.position_stride, 1}, length_, width, rows.data,
         rows.stride);
    return rows;
  }

  Rows Decays() {
    const Rows decays = Positions(key_width_);
    for (int64_t t = 0; t < length_; ++t) {
      const float* logs = pass_.log_decay + Cell(t) * pass_.decay_channels;
      if (pass_.decay_channels == 1) {
        const Vec decay = Exp(Splat(*logs));
        for (int64_t at = 0; at < decays.stride; at += kLanes)
          hn::Store(decay, kTag, decays[t] + at);
      } else {
        ForEachPiece(key_width_,
                     [&](auto at) { hn::Store(Exp(at.Load(logs)), kTag, decays[t] + at.offset); });
      }
    }
    return decays;
  }

  const RecurrencePass& pass_;
  int64_t length_;
  int64_t key_width_;
  int64_t value_width_;
  int64_t batch_;
  int64_t head_;
  size_t taken_ = 0;
  Rows q_;
  Rows k_;
  Rows u_;  // It starts as the pass's v.
  Rows decays_;
  // For the backward pass.
  Rows d_out_;
  Rows d_predicted_;
  Rows d_q_read_;
  Rows d_k_read_;
  Rows anchors_;  // Copies of P.
};

// A state that nothing is written to fades into subnormal numbers, which many CPUs are slow on.
class FlushToZero {
#ifdef __x86_64__
 public:
  FlushToZero() { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON); }
  ~FlushToZero() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

}  // namespace

void RecurAllHeads(const RecurrencePass& pass, bool backward) {
#pragma omp parallel for
  for (int64_t index = 0; index < pass.shape.batch * pass.shape.heads; ++index) {
    [[maybe_unused]] const FlushToZero flushing;
    const auto run = [&](auto head) { backward ? head.Backward() : head.Forward(); };
    pass.delta_rule ? run(RecurrentHead<true>(pass, index))
                    : run(RecurrentHead<false>(pass, index));
  }
}

}  // namespace ablate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::cpu {

HWY_EXPORT(RecurAllHeads);

void Recurrence(const RecurrencePass& pass) { HWY_DYNAMIC_DISPATCH(RecurAllHeads)(pass, false); }

void RecurrenceGradient(const RecurrencePass& pass) {
  HWY_DYNAMIC_DISPATCH(RecurAllHeads)(pass, true);
}

}  // namespace ablate::cpu
#endif
