#pragma once

#include <cstdint>

// Instructions that a whole warp carries out together, with the layouts of the PTX manual.
namespace ablate::emulation {

// shfl: the value that this lane has brought.
float ValueOfLane(float own, unsigned lane);

// ldmatrix.m8n8.x4
void LoadMatrices(const void* row, uint32_t* out, bool transposed);

// mma.m16n8k16.row.col.f32.bf16.bf16.f32
void MultiplyMatrices(const uint32_t* a, const uint32_t* b, float* c);

}  // namespace ablate::emulation
