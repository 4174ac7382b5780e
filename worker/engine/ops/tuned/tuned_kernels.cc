#include "worker/engine/ops/tuned/tuned_kernels.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/zeros_like.h>

#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/heads.h"
#include "worker/engine/ops/tuned/arrays.h"

namespace ablate {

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

Tensor TunedKernels::FloatProduct(const Tensor& a, const Tensor& b) const {
  Tensor out = EmptyFloats({a.size(0), b.size(1)});
  Multiply(a, b, out, /*accumulate=*/false);
  return out;
}

Tensor TunedKernels::Affine(const Tensor& rows, const Tensor& weight, const Tensor& bias) const {
  return at::linear(rows, weight, bias);
}

Tensor TunedKernels::Linear(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  const Tensor matrix = weight.detach().to(dtype());
  const bool has_bias = bias.defined();
  const Tensor out = Affine(RowsOf(x), matrix, has_bias ? bias.detach().to(dtype()) : bias);
  const std::vector<int64_t> in_sizes = x.sizes().vec();
  std::vector<int64_t> out_sizes = in_sizes;
  out_sizes.back() = weight.size(0);
  const auto backward = [=, this, input = Keep(x)](const Tensors& d) {
    const Tensor d_rows = RowsOf(d[0]);
    const Tensor d_weight = FloatProduct(d_rows.t(), RowsOf(input()));
    return Tensors{Times(d_rows, matrix).view(in_sizes), d_weight,
                   has_bias ? d_rows.sum(0, /*keepdim=*/false, at::kFloat) : Tensor()};
  };
  return WithGradient({x, weight, bias}, {out.view(out_sizes)}, backward)[0];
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
    primitives_->Norm({rows, width, static_cast<float>(epsilon), FloatsOf(start), DataOf(addend),
                       FloatsOf(gain), FloatsOf(sum), DataOf(normed), FloatsOf(inverse_rms)});
    return normed;
  };
  const Tensor normed = norm(input, adds ? Dense(update.detach().to(dtype())) : update);

  const auto backward = [=, this](const Tensors& d) -> Tensors {
    const Tensor d_normed = d[0].defined() ? Dense(d[0]) : at::zeros_like(sum, dtype());
    const Tensor d_sum = adds ? Dense(d[1]) : Tensor();
    const Tensor d_residual = EmptyFloats(sum.sizes());
    const Tensor parts = EmptyFloats({(rows + kNormGroupRows - 1) / kNormGroupRows, width});
    const Tensor d_update = adds && dtype() != at::kFloat ? Empty(sum.sizes()) : Tensor();
    primitives_->NormGradient({rows, width, FloatsOf(sum), FloatsOf(gain), FloatsOf(inverse_rms),
                               DataOf(d_normed), FloatsOf(d_sum), FloatsOf(d_residual),
                               FloatsOf(parts), DataOf(d_update)});
    return {d_residual, d_update.defined() ? d_update : d_residual, parts.sum(0)};
  };
  const Tensors outputs =
      WithGradient({residual, update, gain}, adds ? Tensors{normed, sum} : Tensors{normed},
                   backward, [=] { return norm(sum, {}); });
  return {adds ? outputs[1] : residual, outputs[0]};
}

void TunedKernels::Turn(const Tensor& x, const RotaryTable& table, float direction,
                        const Tensor& out) const {
  primitives_->Rotate({ShapeOf(x), HeadsOf(WithAdjacentChannels(x)), FloatsOf(table.cos),
                       FloatsOf(table.sin), direction, HeadsOf(out)});
}

Tensor TunedKernels::Rotate(const Tensor& x, const RotaryTable& table) const {
  const auto turned = [this, table](const Tensor& heads, float direction) {
    const Tensor out = Empty(heads.sizes());
    Turn(heads, table, direction, out);
    return Tensors{out};
  };
  return WithGradient({x}, turned(x, 1), [=](const Tensors& d) { return turned(d[0], -1); })[0];
}

// It keeps the gates and ups alone, and the backward pass works in their place.
Tensor TunedKernels::FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const {
  const Tensor first = gate_up.detach().to(dtype());
  const Tensor second = down.detach().to(dtype());
  const Tensor projected = Times(RowsOf(x), first.t());
  const int64_t rows = projected.size(0);
  const int64_t width = down.size(1);
  const Tensor product = Empty({rows, width});
  primitives_->SwiGlu({rows, width, DataOf(projected), DataOf(product)});
  const Tensor out = Times(product, second.t()).view(x.sizes());

  return WithGradient({x, gate_up, down}, {out}, [=, this, input = Keep(x)](const Tensors& d) {
    const Tensor d_out = RowsOf(d[0]);
    Tensor inner = Times(d_out, second);
    primitives_->SwiGluGradient({rows, width, DataOf(projected), DataOf(inner)});
    const Tensor d_down = FloatProduct(d_out.t(), std::exchange(inner, Tensor()));
    const Tensor d_gate_up = FloatProduct(projected.t(), RowsOf(input()));
    return Tensors{Times(projected, first).view(d[0].sizes()), d_gate_up, d_down};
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
                              .shares = FloatsOf(shares),
                              .keeps = FloatsOf(keeps),
                              .out = DataOf(out)};
  };
  const Tensor dense_scores = Dense(scores);
  RunningSoftmaxPass forward = pass();
  forward.scores = FloatsOf(dense_scores);
  primitives_->RunningSoftmax(forward);

  return WithGradient({scores, v}, {out}, [=, this](const Tensors& d) {
    const Tensor d_out = Dense(d[0]);
    const Tensor d_scores = EmptyFloats(shares.sizes());
    const Tensor d_v = Empty(out.sizes());
    RunningSoftmaxPass backward = pass();
    backward.d_out = DataOf(d_out);
    backward.d_scores = FloatsOf(d_scores);
    backward.d_v = DataOf(d_v);
    primitives_->RunningSoftmaxGradient(backward);
    return Tensors{d_scores, SumHeads(d_v, values.size(2))};
  })[0];
}

Tensor TunedKernels::CrossEntropy(Tensor& logits, const Tensor& targets,
                                  std::optional<float> gradient_scale) const {
  Tensor log_probabilities = EmptyFloats({logits.size(0)});
  primitives_->CrossEntropy({logits.size(0), logits.size(1), logits.stride(0), DataOf(logits),
                             Dense(targets).data_ptr<int64_t>(), gradient_scale.has_value(),
                             gradient_scale.value_or(0), FloatsOf(log_probabilities)});
  return log_probabilities;
}

Tensor TunedKernels::AttentionBy(const AttentionPrimitive& forward,
                                 const AttentionPrimitive& backward, const Tensor& q,
                                 const Tensor& k, const Tensor& v, Weighting weighting) const {
  // As a slice of the fused projection, v would keep q and k from before their rotation alive too.
  const bool copies_v = v.requires_grad() && !v.is_alias_of(q);
  const Tensors in = {WithAdjacentChannels(q), WithAdjacentChannels(k),
                      copies_v ? Dense(v) : WithAdjacentChannels(v)};
  const Tensor out = q.new_empty({q.size(0), q.size(1), q.size(2), v.size(3)});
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
                         .out = DataOf(out),
                         .normalizers = FloatsOf(normalizers)};
  };
  forward(pass());

  return WithGradient({q, k, v}, {out}, [=, this](const Tensors& d) {
    const Tensor d_out =
        d[0].storage_offset() == 0 ? Dense(d[0]) : d[0].clone(at::MemoryFormat::Contiguous);
    const Tensors d_in = {out.new_empty(in[0].sizes()), out.new_empty(in[0].sizes()),
                          out.new_empty(out.sizes())};
    AttentionPass gradients = pass();
    gradients.d_out = DataOf(d_out);
    gradients.d_q = DataOf(d_in[0]);
    gradients.d_k = DataOf(d_in[1]);
    gradients.d_v = DataOf(d_in[2]);
    const Tensor row_scratch = EmptyFloats(normalizers.sizes());
    gradients.row_scratch = FloatsOf(row_scratch);
    backward(gradients);
    return Tensors{d_in[0], SumHeads(d_in[1], kv_heads), SumHeads(d_in[2], kv_heads)};
  })[0];
}

// A norm keeps its float32 input, and the feed-forward part its gate and up projections.
[[maybe_unused]] constexpr const char* kTunedCosts = R"costs({
  "name": "tuned kernels",
  "norm": "4*T*d",
  "layer": "4*T*(2*d + qk) + n*(2*T*f + activations)",
  "backward": "n*T*(f + 3*d) + 8*f*d",
  "loss": "0"
})costs";

}  // namespace ablate
