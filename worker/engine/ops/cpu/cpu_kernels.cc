#include "worker/engine/ops/cpu/cpu_kernels.h"

#include <ATen/ops/empty.h>

#include "worker/engine/ops/cpu/loops.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/heads.h"
#include "worker/engine/ops/tuned/arrays.h"
#include "worker/engine/ops/tuned/tuned_kernels.h"

namespace ablate::cpu {
namespace {

cpu::Product ProductOf(const Tensor& a, const Tensor& b, const Tensor& out) {
  const auto matrix = [](const Tensor& x) {
    TORCH_CHECK(x.stride(0) == 1 || x.stride(1) == 1, "a matrix needs adjacent rows or columns");
    return cpu::Matrix{x.const_data_ptr<float>(), x.stride(0), x.stride(1)};
  };
  return {a.size(0),    b.size(1), a.size(1), matrix(a), matrix(b), out.data_ptr<float>(),
          out.stride(0)};
}

// x [B, L, C] as a matrix outside autograd. A slice of a fused projection is read in place.
Tensor StridedRows(const Tensor& x) {
  const Tensor rows = x.detach().flatten(0, 1);
  return rows.stride(1) == 1 ? rows : rows.contiguous();
}

class CpuKernels : public TunedKernels {
 public:
  CpuKernels() : TunedKernels(at::kCPU, at::kFloat, cpu::MakePrimitives()) {}

  Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                   Weighting weighting) const override {
    return AttentionBy(cpu::Attention, cpu::AttentionGradient, q, k, v, weighting);
  }

  Tensor WindowAttention(const Tensor& q, const Tensor& k, const Tensor& v,
                         int64_t window) const override {
    const auto within = [window](auto* loop) {
      return [=](AttentionPass pass) {
        pass.window = window;
        loop(pass);
      };
    };
    return AttentionBy(within(cpu::Attention), within(cpu::AttentionGradient), q, k, v,
                       Weighting::kExponential);
  }

  Tensor Recurrence(const RecurrenceInput& in, const Tensor& state) const override {
    const auto by_head = [&](const Tensor& x) {
      return WithAdjacentChannels(x.detach()).expand({-1, -1, in.v.size(2), -1});
    };
    const Tensor q = by_head(in.q);
    const Tensor k = by_head(in.k);
    const Tensor v = by_head(in.v);
    const Tensor log_decay = Dense(in.log_decay);
    const Tensor strength = Dense(in.strength);
    const auto pass = [=, delta_rule = in.delta_rule](const Tensor& values) {
      return RecurrencePass{ShapeOf(values), k.size(3),           log_decay.size(3),
                            delta_rule,      HeadsOf(q),          HeadsOf(k),
                            HeadsOf(values), FloatsOf(log_decay), FloatsOf(strength)};
    };
    Tensor out = Empty(v.sizes());
    const Tensor errors = in.delta_rule && !state.defined() ? Empty(v.sizes()) : Tensor();
    RecurrencePass forward = pass(v);
    forward.state = FloatsOf(state);
    forward.errors = FloatsOf(errors);
    forward.out = FloatsOf(out);
    cpu::Recurrence(forward);
    if (state.defined()) return out;

    const auto backward = [this, pass, log_decay, strength, values = in.delta_rule ? errors : v,
                           key_sizes = k.sizes().vec(),
                           key_heads = in.k.size(2)](const Tensors& d) {
      const Tensor d_out = WithAdjacentChannels(d[0]);
      Tensors d_in = {Empty(key_sizes), Empty(key_sizes), Empty(values.sizes()),
                      Empty(log_decay.sizes()),
                      strength.defined() ? Empty(strength.sizes()) : Tensor()};
      RecurrencePass gradients = pass(values);
      gradients.d_out = HeadsOf(d_out);
      gradients.d_q = FloatsOf(d_in[0]);
      gradients.d_k = FloatsOf(d_in[1]);
      gradients.d_v = FloatsOf(d_in[2]);
      gradients.d_log_decay = FloatsOf(d_in[3]);
      gradients.d_strength = FloatsOf(d_in[4]);
      cpu::RecurrenceGradient(gradients);
      d_in[0] = SumHeads(d_in[0], key_heads);
      d_in[1] = SumHeads(d_in[1], key_heads);
      return d_in;
    };
    return WithGradient({in.q, in.k, in.v, in.log_decay, in.strength}, {out}, backward)[0];
  }

  Tensor ShortConvolution(const Tensor& x, const Tensor& weight,
                          const Tensor& bias) const override {
    const Tensor rows = StridedRows(x);
    const Tensor by_tap = weight.detach().squeeze(1).t().contiguous();
    const ConvolutionPass pass{rows.size(0),   x.size(1),      x.size(2),        by_tap.size(0),
                               FloatsOf(rows), rows.stride(0), FloatsOf(by_tap), FloatsOf(bias)};
    const Tensor out = Empty(x.sizes());
    ConvolutionPass forward = pass;
    forward.out = FloatsOf(out);
    cpu::Convolution(forward);

    // It holds the tensors that the pass points to.
    const auto backward = [this, pass, held = Tensors{rows, by_tap, bias}](const Tensors& d) {
      const Tensor d_out = Dense(d[0]);
      const Tensor d_x = Empty(d_out.sizes());
      const int64_t groups = (pass.rows + kConvolutionGroupRows - 1) / kConvolutionGroupRows;
      const Tensor parts = Empty({groups, pass.taps + 1, pass.width});
      ConvolutionPass gradients = pass;
      gradients.d_out = FloatsOf(d_out);
      gradients.d_x = FloatsOf(d_x);
      gradients.d_parts = FloatsOf(parts);
      cpu::ConvolutionGradient(gradients);
      const Tensor sums = parts.sum(0);
      return Tensors{d_x, sums.slice(0, 0, pass.taps).t().unsqueeze(1), sums[pass.taps]};
    };
    return WithGradient({x, weight, bias}, {out}, backward)[0];
  }

  // It keeps only the gate where x can be made again, and its own result can be.
  Tensor Gate(const Tensor& x, const Tensor& gate, Gating gating) const override {
    const auto pass = [gating, gates = StridedRows(gate)](const Tensor& values) {
      return GatePass{gates.size(0),    gates.size(1),   gating == Gating::kSilu,
                      FloatsOf(values), FloatsOf(gates), gates.stride(0)};
    };
    const auto gated = [this, pass, sizes = gate.sizes().vec()](const Tensor& values) {
      Tensor out = Empty(sizes);
      GatePass forward = pass(values);
      forward.out = FloatsOf(out);
      cpu::Gate(forward);
      return out;
    };
    const Recall input = Keep(x);
    const auto backward = [this, pass, input](const Tensors& d) {
      const Tensor values = Dense(input());
      const Tensor d_out = Dense(d[0]);
      Tensors d_in = {Empty(values.sizes()), Empty(d_out.sizes())};
      GatePass gradients = pass(values);
      gradients.d_out = FloatsOf(d_out);
      gradients.d_x = FloatsOf(d_in[0]);
      gradients.d_gate = FloatsOf(d_in[1]);
      cpu::Gate(gradients);
      return d_in;
    };
    return WithGradient({x, gate}, {gated(Dense(x))}, backward,
                        [=] { return gated(Dense(input())); })[0];
  }

  void Multiply(const Tensor& a, const Tensor& b, Tensor& out, bool accumulate) const override {
    cpu::Product product = ProductOf(a, b, out);
    product.accumulate = accumulate;
    cpu::Multiply(product);
  }

 protected:
  Tensor Affine(const Tensor& rows, const Tensor& weight, const Tensor& bias) const override {
    Tensor out = at::empty({rows.size(0), weight.size(0)}, at::kFloat);
    cpu::Product product = ProductOf(rows, weight.t(), out);
    if (bias.defined()) product.bias = bias.const_data_ptr<float>();
    cpu::Multiply(product);
    return out;
  }
};

}  // namespace

std::unique_ptr<Kernels> MakeCpuKernels() { return std::make_unique<CpuKernels>(); }

}  // namespace ablate::cpu
