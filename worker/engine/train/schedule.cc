#include "worker/engine/train/schedule.h"

#include <cmath>
#include <numbers>

namespace ablate {

double LearningRate(const Recipe& recipe, int64_t step) {
  const auto ratio = [](int64_t a, int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  if (step <= recipe.warmup) return recipe.lr * ratio(step, recipe.warmup);
  if (recipe.schedule == "wsd") {
    const int64_t left = recipe.steps - step + 1;
    return left >= recipe.decay ? recipe.lr : recipe.lr * ratio(left, recipe.decay);
  }
  const double progress = ratio(step - 1 - recipe.warmup, recipe.steps - recipe.warmup);
  return recipe.lr * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace ablate
