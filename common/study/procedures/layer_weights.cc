#include "common/study/procedures/layer_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

namespace ablate {
namespace {

// All in margins. Layers that can stand in for each other leave the gap near 0 until few are left,
// and a placement that fails outright says little about how it would fail by less. So a gap follows
// the sum of the weights only from 0 to kLargestGap, with rounded corners.
constexpr double kLargestGap = 2.5;
constexpr double kCorner = 0.15;
constexpr double kGapVariance = 0.02;
constexpr double kWeightVariance = 0.09;  // About the mean of the weights, which is nearly free.
constexpr double kMeanFreedom = 0.95;
constexpr double kBaseVariance = 100;
constexpr double kLeastSlope = 0.1;  // Damps Newton's steps where the gap is flat.
constexpr int kNewtonSteps = 8;

double Ramp(double x) {
  return std::max(x, 0.0) + kCorner * std::log1p(std::exp(-std::abs(x) / kCorner));
}
double SlopeOfRamp(double x) { return (1 + std::tanh(x / (2 * kCorner))) / 2; }

// The tables replay a search on another machine, whose last digits must not break a tie another
// way.
LayerWeights Rounded(std::vector<double> weights) {
  constexpr double kParts = 1 << 20;
  for (double& weight : weights) weight = std::round(weight * kParts) / kParts;
  const double base = weights.back();
  weights.pop_back();
  return {std::move(weights), base};
}

void Factorize(std::vector<std::vector<double>>& matrix) {
  for (size_t i = 0; i < matrix.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) {
      double rest = matrix[i][j];
      for (size_t k = 0; k < j; ++k) rest -= matrix[i][k] * matrix[j][k];
      matrix[i][j] = i == j ? std::sqrt(rest) : rest / matrix[j][j];
    }
  }
}

}  // namespace

std::vector<int> LayerWeights::Order() const {
  std::vector<int> order(of_layer.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int layer) { return of_layer[layer]; });
  return order;
}

WeightFit::WeightFit(const std::map<LayerSet, double>& gaps)
    : weights_(gaps.begin()->first.size() + 1) {
  weights_.back() = 1;
  for (int step = 0; step < kNewtonSteps; ++step) Improve(gaps);
}

void WeightFit::Improve(const std::map<LayerSet, double>& gaps) {
  const size_t layers = weights_.size() - 1;
  const double shared = kMeanFreedom / static_cast<double>(layers);
  const double sum = std::accumulate(weights_.begin(), weights_.end() - 1, 0.0);
  Vector pull(layers + 1);
  factor_.assign(layers + 1, Vector(layers + 1));
  for (size_t i = 0; i < layers; ++i) {
    for (size_t j = 0; j <= i; ++j) factor_[i][j] = ((i == j ? 1 : 0) - shared) / kWeightVariance;
    pull[i] = (shared * sum - weights_[i]) / kWeightVariance;
  }
  factor_[layers][layers] = 1 / kBaseVariance;
  pull[layers] = -weights_[layers] / kBaseVariance;

  for (const auto& [standard, gap] : gaps) {
    std::vector<size_t> terms;
    double total = 0;
    for (size_t i = 0; i <= layers; ++i) {
      if (i < layers && standard[i]) continue;
      terms.push_back(i);
      total += weights_[i];
    }
    const double miss =
        std::clamp(gap, 0.0, kLargestGap) - (Ramp(total) - Ramp(total - kLargestGap));
    const double slope =
        std::max(kLeastSlope, SlopeOfRamp(total) - SlopeOfRamp(total - kLargestGap));
    for (size_t i = 0; i < terms.size(); ++i) {
      pull[terms[i]] += miss / kGapVariance;
      for (size_t j = 0; j <= i; ++j) factor_[terms[i]][terms[j]] += slope / kGapVariance;
    }
  }

  Factorize(factor_);
  for (size_t i = 0; i <= layers; ++i) {
    for (size_t k = 0; k < i; ++k) pull[i] -= factor_[i][k] * pull[k];
    pull[i] /= factor_[i][i];
  }
  const Vector step = SolveUpper(std::move(pull));
  for (size_t i = 0; i <= layers; ++i) weights_[i] += step[i];
}

WeightFit::Vector WeightFit::SolveUpper(Vector right) const {
  for (size_t i = right.size(); i-- > 0;) {
    for (size_t k = i + 1; k < right.size(); ++k) right[i] -= factor_[k][i] * right[k];
    right[i] /= factor_[i][i];
  }
  return right;
}

LayerWeights WeightFit::Likeliest() const { return Rounded(weights_); }

LayerWeights WeightFit::Draw(double spread, uint64_t seed) const {
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::mt19937_64 random(seed);
  Vector drawn(weights_.size());
  for (double& each : drawn) {
    each = spread * std::sqrt(12.0) * (std::ldexp(static_cast<double>(random()), -64) - 0.5);
  }
  drawn = SolveUpper(std::move(drawn));
  for (size_t i = 0; i < drawn.size(); ++i) drawn[i] += weights_[i];
  return Rounded(std::move(drawn));
}

}  // namespace ablate
