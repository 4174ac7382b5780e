#pragma once

#include <cstdint>
#include <memory>

#include "worker/engine/ops/tuned/primitives.h"

// The CPU's float32 loops. Each is compiled for several instruction sets, picks one when it first
// runs, and spreads over OpenMP's threads in a way that does not change its result.
namespace ablate::cpu {

struct Matrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

// c [m, n] = a [m, k] times b [k, n], plus `bias` [n] or else, with `accumulate`, plus c.
// One of each matrix's strides is 1.
struct Product {
  int64_t m;
  int64_t n;
  int64_t k;
  Matrix a;
  Matrix b;
  float* c;
  int64_t c_stride;
  bool accumulate = false;
  const float* bias = nullptr;
};

// As RecurrenceInput of ops/kernels.h. Heads that share q and k have a stride of 0.
struct RecurrencePass {
  HeadShape shape;  // Of v.
  int64_t key_channels;
  int64_t decay_channels;  // As many, or 1.
  bool delta_rule;
  HeadArray q;
  HeadArray k;
  HeadArray v;  // In the backward pass of the delta rule, the errors.
  const float* log_decay;
  const float* strength;  // May be null.
  float* state;           // May be null.
  float* errors;          // If not null, it gets v - Sᵀ k.
  float* out;
  // For the backward pass. d_q and d_k are for each of the H heads.
  HeadArray d_out;
  float* d_q;
  float* d_k;
  float* d_v;
  float* d_log_decay;
  float* d_strength;
};

// The rows that share one of ConvolutionPass::d_parts.
inline constexpr int64_t kConvolutionGroupRows = 64;

struct ConvolutionPass {
  int64_t rows;  // Of all the sequences.
  int64_t length;
  int64_t width;
  int64_t taps;
  const float* x;
  int64_t x_stride;
  const float* weights;  // [taps, width]
  const float* bias;     // May be null.
  float* out;
  // For the backward pass.
  const float* d_out;
  float* d_x;
  float* d_parts;  // [groups, taps + 1, width]: of the weights and the bias.
};

struct GatePass {
  int64_t rows;
  int64_t width;
  bool silu;
  const float* x;
  const float* gate;
  int64_t gate_stride;
  float* out;  // Null in the backward pass, which has the rest.
  const float* d_out;
  float* d_x;
  float* d_gate;
};

void Multiply(const Product& product);
void Attention(const AttentionPass& pass);
void AttentionGradient(const AttentionPass& pass);
void Recurrence(const RecurrencePass& pass);
void RecurrenceGradient(const RecurrencePass& pass);
void Convolution(const ConvolutionPass& pass);
void ConvolutionGradient(const ConvolutionPass& pass);
void Gate(const GatePass& pass);
std::unique_ptr<Primitives> MakePrimitives();

}  // namespace ablate::cpu
