#include "worker/engine/ops/tuned/tuned_kernels.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>

#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/heads.h"

namespace ablate {
namespace {

void* Data(const Tensor& x) { return x.defined() ? x.data_ptr() : nullptr; }
float* Floats(const Tensor& x) { return x.defined() ? x.data_ptr<float>() : nullptr; }
Tensor Dense(const Tensor& x) { return x.defined() ? x.contiguous() : x; }

// Slices of a fused projection are read in place.
Tensor WithAdjacentChannels(const Tensor& x) { return x.stride(3) == 1 ? x : x.contiguous(); }
HeadArray HeadsOf(const Tensor& x) { return {x.data_ptr(), x.stride(0), x.stride(1), x.stride(2)}; }
HeadShape ShapeOf(const Tensor& x) { return {x.size(0), x.size(1), x.size(2), x.size(3)}; }

}  // namespace

Tensor TunedKernels::Empty(at::IntArrayRef sizes) const {
  return at::empty(sizes, at::device(device()).dtype(dtype()));
}

Tensor TunedKernels::EmptyFloats(at::IntArrayRef sizes) const {
  return at::empty(sizes, at::device(device()).dtype(at::kFloat));
}

Tensor TunedKernels::Times(const Tensor& a, const Tensor& b) const {
  Tensor out = Empty({a.size(0), b.size(1)});
  Multiply(a, b, out, /*accumulate=*/false);
  return out;
}

NormedSum TunedKernels::AddAndNorm(const Tensor& residual, const Tensor& update, const Tensor& gain,
                                   double epsilon) const {
  const int64_t width = residual.size(-1);
  const int64_t rows = residual.numel() / width;
  const bool adds = update.defined();
  const Tensor input = Dense(residual);
  const Tensor sum = adds ? EmptyFloats(input.sizes()) : input;
  const Tensor inverse_rms = EmptyFloats({rows});
  const auto norm = [=, this](const Tensor& start, const Tensor& addend) {
    Tensor normed = Empty(sum.sizes());
    primitives_->Norm({rows, width, static_cast<float>(epsilon), Floats(start), Data(addend),
                       Floats(gain), Floats(sum), Data(normed), Floats(inverse_rms)});
    return normed;
  };
  const Tensor normed = norm(input, Dense(update));

  const auto backward = [=, this](const Tensors& d) -> Tensors {
    const Tensor d_normed = d[0].defined() ? Dense(d[0]) : at::zeros_like(sum, dtype());
    const Tensor d_sum = adds ? Dense(d[1]) : Tensor();
    const Tensor d_residual = EmptyFloats(sum.sizes());
    const Tensor parts = EmptyFloats({(rows + kNormGroupRows - 1) / kNormGroupRows, width});
    primitives_->NormGradient({rows, width, Floats(sum), Floats(gain), Floats(inverse_rms),
                               Data(d_normed), Floats(d_sum), Floats(d_residual), Floats(parts)});
    return {d_residual, d_residual, parts.sum(0)};
  };
  const Tensors outputs =
      WithGradient({residual, update, gain}, adds ? Tensors{normed, sum} : Tensors{normed},
                   backward, [=] { return norm(sum, {}); });
  return {adds ? outputs[1] : residual, outputs[0]};
}

Tensor TunedKernels::Turn(const Tensor& x, const RotaryTable& table, float direction) const {
  Tensor out = Empty(x.sizes());
  primitives_->Rotate({ShapeOf(x), HeadsOf(WithAdjacentChannels(x)), Floats(table.cos),
                       Floats(table.sin), direction, Data(out)});
  return out;
}

Tensor TunedKernels::Rotate(const Tensor& x, const RotaryTable& table) const {
  return WithGradient({x}, {Turn(x, table, 1)},
                      [=, this](const Tensors& d) { return Tensors{Turn(d[0], table, -1)}; })[0];
}

// It keeps the gates and ups alone, and the backward pass works in their place.
Tensor TunedKernels::FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const {
  const Tensor projected = Times(RowsOf(x), gate_up.detach().t());
  const int64_t rows = projected.size(0);
  const int64_t width = down.size(1);
  const Tensor product = Empty({rows, width});
  primitives_->SwiGlu({rows, width, Data(projected), Data(product)});
  const Tensor out = Times(product, down.detach().t()).view(x.sizes());

  return WithGradient({x, gate_up, down}, {out}, [=, this, input = Keep(x)](const Tensors& d) {
    const Tensor d_out = RowsOf(d[0]);
    Tensor inner = Times(d_out, down);
    primitives_->SwiGluGradient({rows, width, Data(projected), Data(inner)});
    const Tensor d_down = Times(d_out.t(), std::exchange(inner, Tensor()));
    const Tensor d_gate_up = Times(projected.t(), RowsOf(input()));
    return Tensors{Times(projected, gate_up).view(d[0].sizes()), d_gate_up, d_down};
  })[0];
}

Tensor TunedKernels::RunningSoftmax(const Tensor& scores, const Tensor& v) const {
  const Tensor values = WithAdjacentChannels(v);
  const Tensor shares = EmptyFloats(scores.sizes());
  const Tensor keeps = EmptyFloats(scores.sizes());
  const Tensor out = Empty({v.size(0), v.size(1), scores.size(2), v.size(3)});
  const auto pass = [=] {
    return RunningSoftmaxPass{.shape = ShapeOf(out),
                              .group = out.size(2) / values.size(2),
                              .v = HeadsOf(values),
                              .shares = Floats(shares),
                              .keeps = Floats(keeps),
                              .out = Data(out)};
  };
  const Tensor dense_scores = Dense(scores);
  RunningSoftmaxPass forward = pass();
  forward.scores = Floats(dense_scores);
  primitives_->RunningSoftmax(forward);

  return WithGradient({scores, v}, {out}, [=, this](const Tensors& d) {
    const Tensor d_out = Dense(d[0]);
    const Tensor d_scores = EmptyFloats(shares.sizes());
    const Tensor d_v = Empty(out.sizes());
    RunningSoftmaxPass backward = pass();
    backward.d_out = Data(d_out);
    backward.d_scores = Floats(d_scores);
    backward.d_v = Data(d_v);
    primitives_->RunningSoftmaxGradient(backward);
    return Tensors{d_scores, SumHeads(d_v, values.size(2))};
  })[0];
}

Tensor TunedKernels::CrossEntropy(Tensor& logits, const Tensor& targets,
                                  std::optional<float> gradient_scale) const {
  Tensor log_probabilities = EmptyFloats({logits.size(0)});
  primitives_->CrossEntropy({logits.size(0), logits.size(1), logits.stride(0), Data(logits),
                             Dense(targets).data_ptr<int64_t>(), gradient_scale.has_value(),
                             gradient_scale.value_or(0), Floats(log_probabilities)});
  return log_probabilities;
}

Tensor TunedKernels::AttentionBy(const AttentionPrimitive& forward,
                                 const AttentionPrimitive& backward, const Tensor& q,
                                 const Tensor& k, const Tensor& v, Weighting weighting) const {
  // As a slice of the fused projection, v would keep q and k from before their rotation alive too.
  const Tensors in = {WithAdjacentChannels(q), WithAdjacentChannels(k),
                      v.requires_grad() ? Dense(v) : WithAdjacentChannels(v)};
  const Tensor out = Empty({q.size(0), q.size(1), q.size(2), v.size(3)});
  const Tensor normalizers = EmptyFloats({q.size(0), q.size(2), q.size(1)});
  const int64_t kv_heads = k.size(2);
  const auto pass = [=] {
    return AttentionPass{.shape = ShapeOf(in[0]),
                         .value_channels = out.size(3),
                         .group = out.size(2) / kv_heads,
                         .taylor = weighting == Weighting::kTaylor,
                         .q = HeadsOf(in[0]),
                         .k = HeadsOf(in[1]),
                         .v = HeadsOf(in[2]),
                         .out = Data(out),
                         .normalizers = Floats(normalizers)};
  };
  forward(pass());

  return WithGradient({q, k, v}, {out}, [=, this](const Tensors& d) {
    const Tensor d_out = Dense(d[0]);
    const Tensors d_in = {Empty(in[0].sizes()), Empty(in[0].sizes()), Empty(out.sizes())};
    AttentionPass gradients = pass();
    gradients.d_out = Data(d_out);
    gradients.d_q = Data(d_in[0]);
    gradients.d_k = Data(d_in[1]);
    gradients.d_v = Data(d_in[2]);
    backward(gradients);
    return Tensors{d_in[0], SumHeads(d_in[1], kv_heads), SumHeads(d_in[2], kv_heads)};
  })[0];
}

}  // namespace ablate
