#pragma once

#include <memory>

#include "worker/engine/ops/tuned/primitives.h"

struct CUstream_st;

// The CUDA kernels, behind a header that needs neither CUDA nor LibTorch.
namespace ablate::cuda {

// LibTorch's current stream, on which they are launched.
CUstream_st* Stream();

std::unique_ptr<Primitives> MakePrimitives(bool bf16);

// scores = scale × SiLU(q) · k for each token and head.
struct TokenScorePass {
  HeadShape shape;  // Of q.
  int64_t group;    // The heads that share one of k's.
  float scale;
  HeadArray q;
  HeadArray k;
  float* scores;  // [B, L, H]. In the backward pass, their gradient.
  void* d_q;
  void* d_k;
};

void TokenScores(const TokenScorePass& pass, bool bf16);
void TokenScoresGradient(const TokenScorePass& pass, bool bf16);

// For heads of 32, 64 or 128 channels and as many value channels, in rows aligned to 16 bytes.
struct TaylorPass : AttentionPass {
  float scale;  // Of the scores.
};

inline constexpr int64_t kLeastTaylorChannels = 32;
inline constexpr int64_t kMostTaylorChannels = 128;

// In bf16 they need tensor cores of compute capability 8.0.
void TaylorAttention(const TaylorPass& pass, bool bf16);
void TaylorAttentionGradient(const TaylorPass& pass, bool bf16);

}  // namespace ablate::cuda
