#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "common/study/procedures/fewest_layers.h"

// Made-up models for placement searches, whose true losses and fewest layers are known. Losses are
// in margins above the baseline.
namespace ablate {

enum class ProblemKind {
  kFew,          // One to six layers each cost more than the margin.
  kGraded,       // Every layer has a cost, unequal by a log-normal factor.
  kDiminishing,  // Every standard layer cuts the loss by a factor, so no single one shows.
  kPairs,        // Some pairs cost unless both layers are standard.
  kSpares,       // Some groups cost unless one of their layers is standard.
  kCircuits,     // One of three sets of layers must be all standard.
  kSpacing,      // A stretch without a standard layer costs by the square of its length.
  kMixed         // Single layers, sets that are needed whole, and spares.
};
inline constexpr std::array<std::string_view, 8> kProblemKinds = {
    "few", "graded", "diminishing", "pairs", "spares", "circuits", "spacing", "mixed"};

inline int CountOfStandard(const LayerSet& standard) {
  return static_cast<int>(std::count(standard.begin(), standard.end(), true));
}

class PlacementProblem {
 public:
  static constexpr int kLayers = 24;

  PlacementProblem(ProblemKind kind, uint64_t seed) : random_(seed), unused_(kLayers) {
    using enum ProblemKind;
    std::iota(unused_.begin(), unused_.end(), 0);
    std::ranges::shuffle(unused_, random_);
    if (kind == kFew) AddGroups(Between(1, 6), 1, 1, 1.2, 8, NeedsAll);
    if (kind == kGraded) AddUnequalLayers(1, Uniform(2, 8));
    if (kind == kDiminishing) {
      total_ = Uniform(8, 16);
      scale_ = Uniform(10, 50);
      AddUnequalLayers(0.7, total_);
    }
    if (kind == kPairs) AddGroups(Between(2, 5), 2, 2, 0.3, 4, NeedsAll);
    if (kind == kSpares) AddGroups(Between(2, 5), 2, 4, 0.3, 4, NeedsOne);
    if (kind == kCircuits) AddCircuits();
    if (kind == kSpacing) stretch_ = std::exp(Uniform(std::log(0.005), std::log(0.05)));
    if (kind == kMixed) {
      AddGroups(Between(1, 3), 1, 1, 0.3, 4, NeedsAll);
      AddGroups(Between(1, 2), 2, 3, 0.3, 4, NeedsAll);
      AddGroups(Between(1, 3), 2, 3, 0.3, 4, NeedsOne);
    }
    // The others matter little, and a quarter of them are better with the variant.
    const double little = kind == kSpacing ? 0.01 : 0.03;
    while (!unused_.empty()) {
      const double cost = std::normal_distribution(little, 1.5 * little)(random_);
      groups_.push_back({Take(1), [=](unsigned kept) { return kept == 0 ? cost : 0; }});
    }
  }

  double Gap(const LayerSet& standard) const {
    double sum = 0;
    for (const Group& group : groups_) {
      unsigned kept = 0;
      for (size_t i = 0; i < group.layers.size(); ++i) kept |= standard[group.layers[i]] << i;
      sum += group.cost(kept);
    }
    for (int layer = 0, length = 0; layer < kLayers; ++layer) {
      length = standard[layer] ? 0 : length + 1;
      if (length > 0) sum += stretch_ * (2 * length - 1);
    }
    return Link(sum);
  }

  // Exact, from the least sum that each number of standard layers can have.
  int Fewest() const {
    const std::vector<double> least = stretch_ > 0 ? LeastAlongTheDepth() : LeastOverGroups();
    const auto is_enough = [&](double sum) { return Link(sum) <= 1; };
    return static_cast<int>(std::ranges::find_if(least, is_enough) - least.begin());
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  struct Group {
    std::vector<int> layers;
    std::function<double(unsigned kept)> cost;  // A bit for each of them.
  };

  static bool NeedsAll(unsigned kept, int size) { return std::popcount(kept) == size; }
  static bool NeedsOne(unsigned kept, int /*size*/) { return kept != 0; }

  double Uniform(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }
  int Between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

  std::vector<int> Take(int count) {
    std::vector<int> layers(unused_.end() - count, unused_.end());
    unused_.resize(unused_.size() - count);
    return layers;
  }

  void AddGroups(int count, int smallest, int largest, double low, double high,
                 bool (*works)(unsigned, int)) {
    for (int i = 0; i < count; ++i) {
      const int size = Between(smallest, largest);
      const double cost = Uniform(low, high);
      groups_.push_back({Take(size), [=](unsigned kept) { return works(kept, size) ? 0 : cost; }});
    }
  }

  void AddUnequalLayers(double spread, double total) {
    std::vector<double> costs(kLayers);
    for (double& cost : costs) cost = std::lognormal_distribution(0.0, spread)(random_);
    const double factor = total / std::reduce(costs.begin(), costs.end());
    for (const double cost : costs) {
      groups_.push_back({Take(1), [=](unsigned kept) { return kept == 0 ? factor * cost : 0; }});
    }
  }

  // Any one of three sets of layers will do, if it is whole.
  void AddCircuits() {
    std::array<unsigned, 3> circuits{};
    int layers = 0;
    for (unsigned& circuit : circuits) {
      const int size = Between(2, 4);
      circuit = ((1U << size) - 1) << layers;
      layers += size;
    }
    groups_.push_back({Take(layers), [=](unsigned kept) {
                         const auto is_whole = [&](unsigned bits) { return (kept & bits) == bits; };
                         return std::ranges::any_of(circuits, is_whole) ? 0.0 : 10.0;
                       }});
  }

  double Link(double sum) const {
    return scale_ > 0 ? scale_ * (std::exp(sum - total_) - std::exp(-total_)) : sum;
  }

  std::vector<double> LeastOverGroups() const {
    std::vector<double> least = {0};
    for (const Group& group : groups_) {
      std::vector<double> next(least.size() + group.layers.size(), kNever);
      for (unsigned kept = 0; kept < 1U << group.layers.size(); ++kept) {
        const double cost = group.cost(kept);
        for (size_t count = 0; count < least.size(); ++count) {
          double& sum = next[count + std::popcount(kept)];
          sum = std::min(sum, least[count] + cost);
        }
      }
      least = next;
    }
    return least;
  }

  std::vector<double> LeastAlongTheDepth() const {
    std::vector<double> costs(kLayers);
    for (const Group& group : groups_) costs[group.layers.front()] = group.cost(0);
    // By the layers so far, which end in a standard one, and how many of them are standard.
    std::vector least(kLayers + 2, std::vector(kLayers + 2, kNever));
    least[0][0] = 0;
    for (int from = 0; from <= kLayers; ++from) {
      for (int to = from; to <= kLayers; ++to) {
        const double cost = stretch_ * (to - from) * (to - from) +
                            std::reduce(costs.begin() + from, costs.begin() + to);
        for (int count = 0; count <= kLayers; ++count) {
          least[to + 1][count + 1] = std::min(least[to + 1][count + 1], least[from][count] + cost);
        }
      }
    }
    return {least.back().begin() + 1, least.back().end()};
  }

  std::mt19937_64 random_;
  std::vector<int> unused_;
  std::vector<Group> groups_;
  double total_ = 0;  // With `scale_`, of a loss that falls by a factor with each standard layer.
  double scale_ = 0;
  double stretch_ = 0;  // What n layers of the variant in a row cost, over n squared.
};

struct SearchRates {
  double near = 0;    // The share that end within one layer of the fewest.
  double within = 0;  // That end truly within the margin.
  double both = 0;
  double trials = 0;  // These two are means.
  double rounds = 0;
};

// A run has its seed's luck, which pairing takes out, and noise of its own. Both are in margins.
inline SearchRates SimulateSearches(ProblemKind kind, double noise, int problems,
                                    uint64_t first_seed = 0) {
  SearchRates rates;
  const double share = 1.0 / problems;
  for (uint64_t seed = first_seed; seed < first_seed + problems; ++seed) {
    const PlacementProblem problem(kind, seed);
    std::mt19937_64 random(~seed);
    std::normal_distribution<double> normal;
    std::array<double, kSearchSeeds> luck{};
    for (double& each : luck) each = 2 * normal(random);
    const LayerSet found = FindFewestLayers(PlacementProblem::kLayers, 1, [&](const auto& round) {
                             std::vector<double> losses;
                             losses.reserve(round.size());
                             for (const PlacementTrial& trial : round) {
                               losses.push_back(problem.Gap(trial.standard) + luck.at(trial.seed) +
                                                noise * normal(random));
                               rates.trials += share;
                             }
                             rates.rounds += share;
                             return losses;
                           })->standard;
    const bool near = std::abs(CountOfStandard(found) - problem.Fewest()) <= 1;
    const bool within = problem.Gap(found) <= 1;
    rates.near += near ? share : 0;
    rates.within += within ? share : 0;
    rates.both += near && within ? share : 0;
  }
  return rates;
}

}  // namespace ablate
