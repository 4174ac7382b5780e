#include "tests/emulation/instructions.h"

#include <bit>
#include <cstring>

#include "tests/emulation/threads.h"

namespace ablate::emulation {
namespace {

struct Shuffle {
  float own;
  unsigned source;
  float result;
};

struct Load {
  const void* row;
  uint32_t* out;
  bool transposed;
};

struct Product {
  const uint32_t* a;
  const uint32_t* b;
  float* c;
};

template <typename Argument>
Argument& Of(const WarpArguments& all, size_t lane) {
  return *static_cast<Argument*>(all.at(lane));
}

void ShuffleAll(const WarpArguments& all) {
  for (size_t lane = 0; lane < kLanes; ++lane)
    Of<Shuffle>(all, lane).result = Of<Shuffle>(all, Of<Shuffle>(all, lane).source).own;
}

// Lanes 8m to 8m + 7 name the rows of matrix m. Each four lanes receive one row, two columns each.
void LoadAll(const WarpArguments& all) {
  uint16_t rows[kLanes][8];
  for (size_t lane = 0; lane < kLanes; ++lane)
    std::memcpy(rows[lane], Of<Load>(all, lane).row, sizeof rows[lane]);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const Load& load = Of<Load>(all, lane);
    for (size_t matrix = 0; matrix < 4; ++matrix) {
      const auto entry = [&](size_t row, size_t column) -> uint32_t {
        return load.transposed ? rows[8 * matrix + column][row] : rows[8 * matrix + row][column];
      };
      load.out[matrix] = entry(lane / 4, lane % 4 * 2) | entry(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

void MultiplyAll(const WarpArguments& all) {
  const auto half = [](uint32_t pair, size_t which) {
    return std::bit_cast<float>(which == 0 ? pair << 16 : pair & 0xffff0000);
  };
  float a[16][16];
  float b[16][8];
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const Product& product = Of<Product>(all, lane);
    for (size_t which = 0; which < 2; ++which) {
      const size_t depth = lane % 4 * 2 + which;
      for (size_t i = 0; i < 4; ++i)
        a[lane / 4 + i % 2 * 8][depth + i / 2 * 8] = half(product.a[i], which);
      for (size_t i = 0; i < 2; ++i) b[depth + i * 8][lane / 4] = half(product.b[i], which);
    }
  }
  float c[16][8] = {};
  for (size_t row = 0; row < 16; ++row) {
    for (size_t depth = 0; depth < 16; ++depth) {
      for (size_t column = 0; column < 8; ++column)
        c[row][column] += a[row][depth] * b[depth][column];
    }
  }
  for (size_t lane = 0; lane < kLanes; ++lane) {
    for (size_t i = 0; i < 4; ++i)
      Of<Product>(all, lane).c[i] += c[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

}  // namespace

float ValueOfLane(float own, unsigned lane) {
  Shuffle shuffle{own, lane, 0};
  RunAsWarp(ShuffleAll, &shuffle);
  return shuffle.result;
}

void LoadMatrices(const void* row, uint32_t* out, bool transposed) {
  if (quirks.old) Fault("an instruction that this GPU lacks");
  if (reinterpret_cast<uintptr_t>(row) % 16 != 0) Fault("a misaligned row of a matrix");
  Load load{row, out, transposed};
  RunAsWarp(LoadAll, &load);
}

void MultiplyMatrices(const uint32_t* a, const uint32_t* b, float* c) {
  Product product{a, b, c};
  RunAsWarp(MultiplyAll, &product);
}

}  // namespace ablate::emulation
