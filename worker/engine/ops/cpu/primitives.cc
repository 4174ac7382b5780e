#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/engine/ops/cpu/primitives.cc"
#include <hwy/foreach_target.h>

#include "worker/engine/ops/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::cpu::HWY_NAMESPACE {
namespace {

const float* Floats(const void* data) { return static_cast<const float*>(data); }
float* Floats(void* data) { return static_cast<float*>(data); }

template <bool kBackward>
void ForEachGate(const SwiGluPass& pass) {
  const int64_t width = pass.width;
#pragma omp parallel for
  for (int64_t row = 0; row < pass.rows; ++row) {
    float* gates = Floats(pass.gate_up) + row * 2 * width;
    float* ups = gates + width;
    float* product = Floats(pass.product) + row * width;
    ForEachPiece(width, [=](auto at) {
      const Vec gate = at.Load(gates);
      const Vec up = at.Load(ups);
      const Vec sigmoid = Sigmoid(gate);
      const Vec silu = gate * sigmoid;
      if constexpr (kBackward) {
        const Vec d_product = at.Load(product);
        at.Store(d_product * up * hn::MulAdd(silu, Splat(1) - sigmoid, sigmoid), gates);
        at.Store(d_product * silu, ups);
      }
      at.Store(silu * up, product);
    });
  }
}

class VectorPrimitives : public Primitives {
 public:
  void Norm(const NormForward& pass) const override {
    const int64_t width = pass.width;
#pragma omp parallel for
    for (int64_t row = 0; row < pass.rows; ++row) {
      const float* x = pass.residual + row * width;
      if (pass.update) {
        const float* update = Floats(pass.update) + row * width;
        float* sum = pass.sum + row * width;
        ForEachPiece(width, [&](auto at) { at.Store(at.Load(x) + at.Load(update), sum); });
        x = sum;
      }
      const float inverse =
          1 / std::sqrt(Dot(x, x, width) / static_cast<float>(width) + pass.epsilon);
      pass.inverse_rms[row] = inverse;
      float* normed = Floats(pass.normed) + row * width;
      ForEachPiece(width, [&](auto at) {
        at.Store(at.Load(x) * Splat(inverse) * at.Load(pass.gain), normed);
      });
    }
  }

  void NormGradient(const NormBackward& pass) const override {
    const int64_t width = pass.width;
#pragma omp parallel for
    for (int64_t first = 0; first < pass.rows; first += kNormGroupRows) {
      float* d_gain = pass.d_gain_parts + first / kNormGroupRows * width;
      std::fill_n(d_gain, width, 0.0F);
      for (int64_t row = first; row < std::min(first + kNormGroupRows, pass.rows); ++row) {
        const float* x = pass.sum + row * width;
        const float* d_normed = Floats(pass.d_normed) + row * width;
        const Vec inverse = Splat(pass.inverse_rms[row]);
        Vec along = Splat(0);
        ForEachPiece(width, [&](auto at) {
          const Vec d_gain_term = at.Load(d_normed) * at.Load(x) * inverse;
          at.Store(at.Load(d_gain) + d_gain_term, d_gain);
          along = hn::MulAdd(d_gain_term, at.Load(pass.gain), along);
        });
        const Vec radial = Splat(SumOf(along) / static_cast<float>(width)) * inverse;
        ForEachPiece(width, [&](auto at) {
          Vec d_x =
              hn::NegMulAdd(at.Load(x), radial, at.Load(d_normed) * at.Load(pass.gain)) * inverse;
          if (pass.d_sum) d_x += at.Load(pass.d_sum + row * width);
          at.Store(d_x, pass.d_residual + row * width);
        });
      }
    }
  }

  void Rotate(const Rotation& pass) const override {
    const HeadShape& shape = pass.shape;
    const int64_t half = shape.channels / 2;
#pragma omp parallel for
    for (int64_t token = 0; token < shape.batch * shape.length; ++token) {
      const int64_t position = token % shape.length;
      for (int64_t head = 0; head < shape.heads; ++head) {
        const float* in = RowOf(pass.in, token / shape.length, position, head);
        float* out = RowOf(pass.out, token / shape.length, position, head);
        ForEachPiece(half, [&](auto at) {
          const Vec cos = at.Load(pass.cos + position * half);
          const Vec sin = at.Load(pass.sin + position * half) * Splat(pass.direction);
          const Vec low = at.Load(in);
          const Vec high = at.Load(in + half);
          at.Store(hn::NegMulAdd(high, sin, low * cos), out);
          at.Store(hn::MulAdd(low, sin, high * cos), out + half);
        });
      }
    }
  }

  void SwiGlu(const SwiGluPass& pass) const override { ForEachGate<false>(pass); }
  void SwiGluGradient(const SwiGluPass& pass) const override { ForEachGate<true>(pass); }

  void CrossEntropy(const CrossEntropyPass& pass) const override {
#pragma omp parallel for
    for (int64_t row = 0; row < pass.rows; ++row) {
      float* logits = Floats(pass.logits) + row * pass.row_stride;
      const float peak = MaxOf(logits, pass.width);
      const float target = logits[pass.targets[row]];
      const float sum = ExpAndSum(logits, peak, pass.width);
      pass.log_probabilities[row] = target - peak - std::log(sum);
      if (!pass.wants_gradient) continue;
      Scale(logits, pass.gradient_scale / sum, pass.width, logits);
      logits[pass.targets[row]] -= pass.gradient_scale;
    }
  }

  void RunningSoftmax(const RunningSoftmaxPass& pass) const override {
    const HeadShape& shape = pass.shape;
#pragma omp parallel for
    for (int64_t index = 0; index < shape.batch * shape.heads; ++index) {
      const int64_t batch = index / shape.heads;
      const int64_t head = index % shape.heads;
      float peak = hwy::LowestValue<float>();
      float sum = 0;
      for (int64_t position = 0; position < shape.length; ++position) {
        const int64_t cell = (batch * shape.length + position) * shape.heads + head;
        const float score = pass.scores[cell];
        const float ratio = std::exp(-std::abs(score - peak));
        const float earlier = score > peak ? sum * ratio : sum;
        const float newest = score > peak ? 1 : ratio;
        peak = std::max(peak, score);
        sum = earlier + newest;
        const Vec share = Splat(pass.shares[cell] = newest / sum);
        const Vec keep = Splat(pass.keeps[cell] = earlier / sum);

        const float* v = RowOf(pass.v, batch, position, head / pass.group);
        float* out = Floats(pass.out) + cell * shape.channels;
        const float* previous = position > 0 ? out - shape.heads * shape.channels : v;
        ForEachPiece(shape.channels, [&](auto at) {
          at.Store(hn::MulAdd(share, at.Load(v), keep * at.Load(previous)), out);
        });
      }
    }
  }

  void RunningSoftmaxGradient(const RunningSoftmaxPass& pass) const override {
    const HeadShape& shape = pass.shape;
#pragma omp parallel for
    for (int64_t index = 0; index < shape.batch * shape.heads; ++index) {
      const int64_t batch = index / shape.heads;
      const int64_t head = index % shape.heads;
      thread_local Scratch scratch;
      float* later = scratch.Reserve(shape.channels);
      std::fill_n(later, shape.channels, 0.0F);
      float drift = 0;
      for (int64_t position = shape.length - 1; position >= 0; --position) {
        const int64_t cell = (batch * shape.length + position) * shape.heads + head;
        const float share = pass.shares[cell];
        const float keep = pass.keeps[cell];
        const float* v = RowOf(pass.v, batch, position, head / pass.group);
        const float* previous =
            position > 0 ? Floats(pass.out) + (cell - shape.heads) * shape.channels : v;
        Vec pulls = Splat(0);
        ForEachPiece(shape.channels, [&](auto at) {
          const Vec all = at.Load(later) + at.Load(Floats(pass.d_out) + cell * shape.channels);
          pulls = hn::MulAdd(all, at.Load(v) - at.Load(previous), pulls);
          at.Store(all * Splat(share), Floats(pass.d_v) + cell * shape.channels);
          at.Store(all * Splat(keep), later);
        });
        const float pull = SumOf(pulls);
        pass.d_scores[cell] = share * (keep * pull + drift);
        drift = keep * (drift - share * pull);
      }
    }
  }
};

}  // namespace

std::unique_ptr<Primitives> MakeVectorPrimitives() { return std::make_unique<VectorPrimitives>(); }

}  // namespace ablate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::cpu {

HWY_EXPORT(MakeVectorPrimitives);

std::unique_ptr<Primitives> MakePrimitives() {
  return HWY_DYNAMIC_DISPATCH(MakeVectorPrimitives)();
}

}  // namespace ablate::cpu
#endif
