#include "common/study/procedures/fewest_layers.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "common/study/procedures/layer_weights.h"

namespace ablate {
namespace {

// A gap is how far a loss is above the baseline's on the same seed, in margins.
constexpr double kClearFailure = 1.5;  // A gap that is not put down to noise.
constexpr double kHopeless = 1.3;      // A predicted gap that is not worth a trial.
constexpr double kCaution = 0.3;       // Standard errors by which the answer is within the margin.
constexpr double kSettled = 3;         // Standard errors that need no further seed.
constexpr double kSpread = 0.7;  // Of the first weights that a round draws, in standard errors.
constexpr int kLayersForEachFinalTrial = 3;

int CountOf(const LayerSet& standard) {
  return static_cast<int>(std::count(standard.begin(), standard.end(), true));
}

LayerSet Without(LayerSet standard, int layer) {
  standard[layer] = false;
  return standard;
}

bool IsPartOf(const LayerSet& part, const LayerSet& whole) {
  for (size_t layer = 0; layer < part.size(); ++layer) {
    if (part[layer] && !whole[layer]) return false;
  }
  return true;
}

// The trials so far, and how many more there may be.
class TrialLog {
 public:
  TrialLog(int layers, double margin, const TryPlacements& try_round)
      : all_(layers, true), margin_(margin), try_round_(try_round) {}

  const LayerSet& all() const { return all_; }
  bool is_waiting() const { return is_waiting_; }
  int left() const { return is_waiting_ ? 0 : limit_ - static_cast<int>(losses_.size()); }
  void set_limit(int trials) { limit_ = trials; }

  // One round, of those that are new and of the seed's baseline. False if it is not to be had.
  bool Try(std::vector<LayerSet> placements, int seed) {
    placements.insert(placements.begin(), all_);
    std::vector<PlacementTrial> round;
    for (LayerSet& standard : placements) {
      PlacementTrial trial{std::move(standard), seed};
      if (losses_.contains(trial) || std::ranges::count(round, trial) > 0) continue;
      round.push_back(std::move(trial));
    }
    if (round.empty()) return true;
    if (std::ssize(round) > left()) return false;
    const std::optional<std::vector<double>> losses = try_round_(round);
    is_waiting_ = !losses;
    if (is_waiting_) return false;
    for (size_t i = 0; i < round.size(); ++i) losses_[round[i]] = losses->at(i);
    return true;
  }

  // Nothing without the trial, or on a seed whose baseline has diverged.
  std::optional<double> Gap(const LayerSet& standard, int seed) const {
    const auto loss = losses_.find({standard, seed});
    if (loss == losses_.end() || std::isinf(losses_.at({all_, seed}))) return std::nullopt;
    return (loss->second - losses_.at({all_, seed})) / margin_;
  }

  std::vector<double> GapsOf(const LayerSet& standard) const {
    std::vector<double> gaps;
    for (int seed = 0; seed < kSearchSeeds; ++seed) {
      if (const std::optional<double> gap = Gap(standard, seed)) gaps.push_back(*gap);
    }
    return gaps;
  }

 private:
  LayerSet all_;
  double margin_;
  const TryPlacements& try_round_;
  std::map<PlacementTrial, double> losses_;
  int limit_ = 0;
  bool is_waiting_ = false;
};

// Seeks good placements on one seed.
class Explorer {
 public:
  Explorer(TrialLog& log, int seed)
      : log_(log), seed_(seed), layers_(CountOf(log.all())), needed_(layers_) {}

  // False if that leaves nothing to go by.
  bool ReplaceEachLayer() {
    std::vector<LayerSet> round;
    round.reserve(layers_);
    for (int layer = 0; layer < layers_; ++layer) round.push_back(Without(log_.all(), layer));
    if (!Try(round)) return false;
    for (int layer = 0; layer < layers_; ++layer) {
      alone_.push_back(gaps_.at(round[layer]));
      needed_[layer] = alone_.back() > kClearFailure;
    }
    // The baseline's own noise is in all of these, and would add up in a prediction.
    std::vector<double> sorted = alone_;
    std::ranges::sort(sorted);
    const double common = std::clamp(sorted[layers_ / 4], 0.0, kClearFailure);
    for (double& gap : alone_) gap = std::max(0.0, gap - common);
    return true;
  }

  // The fewest evenly spaced layers that will do beside the needed ones, by bisection. It finds the
  // right size quickly where any layer can stand in for its neighbours.
  LayerSet SpaceEvenly() {
    LayerSet best = log_.all();
    if (Predict(Even((layers_ - 1) / 2), best) > kHopeless) return best;
    for (int too_few = -1, enough = layers_; enough - too_few > 1;) {
      const int count = (too_few + enough) / 2;
      const bool passes = Passes(Even(count));
      (passes ? enough : too_few) = count;
      if (passes) best = Even(count);
    }
    return best;
  }

  // Gives the variant one group of layers after another, the lightest first, while the placement
  // stays within the margin. A group that fails is halved, and a single layer that fails is kept.
  // This relies on no model, so it finds layers that matter only together.
  void Prune(LayerSet standard) {
    std::vector<int> order = WeightFit(gaps_).Likeliest().Order();
    std::erase_if(order, [&](int layer) { return !standard[layer] || needed_[layer]; });
    size_t group = standard == log_.all() ? std::max<size_t>(order.size() / 2, 1) : 1;
    for (size_t next = 0; next < order.size();) {
      group = std::min(group, order.size() - next);
      LayerSet fewer = standard;
      for (size_t i = next; i < next + group; ++i) fewer[order[i]] = false;
      if (Predict(fewer, standard) <= kHopeless && !IsDoomed(fewer) && Passes(fewer)) {
        standard = std::move(fewer);
        next += group;
        group = std::max<size_t>(group, 2);
      } else if (group == 1) {
        ++next;
      } else {
        group = (group + 1) / 2;
      }
    }
  }

  // Tries smaller placements than the best so far, as the weights suggest them.
  void FollowWeights() {
    constexpr int kDrawsInRound = 40;
    for (uint64_t draws = 0; log_.left() > 0;) {
      const WeightFit fit(gaps_);
      const int best = CountOf(Best());
      const int size = std::min(std::max(2, layers_ / 12), log_.left());
      std::vector<LayerSet> round;
      for (int draw = 0; draw < kDrawsInRound && std::ssize(round) < size; ++draw) {
        const double spread = draw == 0 ? 0 : kSpread * (1 + 2.0 * draw / kDrawsInRound);
        LayerSet standard = Suggest(fit.Draw(spread, ++draws), best - 1);
        if (gaps_.contains(standard) || IsDoomed(standard)) continue;
        round.push_back(std::move(standard));
      }
      if (round.empty() || !Try(round)) return;
    }
  }

  // The most promising placement of each size, from the smallest that was tried up to all layers.
  std::vector<LayerSet> Finalists() const {
    const LayerSet best = Best();
    std::map<int, LayerSet> by_size;
    for (const auto& [standard, gap] : gaps_) {
      const int size = CountOf(standard);
      if (size > CountOf(best) && gap >= gaps_.at(best)) continue;
      LayerSet& held = by_size.try_emplace(size, standard).first->second;
      if (gap < gaps_.at(held)) held = standard;
    }
    const std::vector<int> order = WeightFit(gaps_).Likeliest().Order();
    LayerSet more = best;
    for (const int layer : std::views::reverse(order)) {
      more[layer] = true;
      by_size.try_emplace(CountOf(more), more);
    }
    std::vector<LayerSet> finalists;
    finalists.reserve(by_size.size());
    for (auto& [size, standard] : by_size) finalists.push_back(std::move(standard));
    return finalists;
  }

  // In margins. Each is from the smallest placement within the margin in which that layer alone was
  // replaced, since a layer that has stand-ins shows its worth only once they are gone.
  std::vector<std::optional<double>> Contributions() const {
    std::vector<std::optional<double>> contributions(layers_);
    std::vector<int> sizes(layers_, layers_ + 1);
    for (const auto& [standard, gap] : gaps_) {
      for (int layer = 0; layer < layers_ && gap <= 1; ++layer) {
        if (!standard[layer] || CountOf(standard) >= sizes[layer]) continue;
        const auto without = gaps_.find(Without(standard, layer));
        if (without == gaps_.end() || std::isinf(without->second)) continue;
        sizes[layer] = CountOf(standard);
        contributions[layer] = without->second - gap;
      }
    }
    return contributions;
  }

 private:
  bool Try(const std::vector<LayerSet>& round) {
    if (!log_.Try(round, seed_) || !log_.Gap(log_.all(), seed_)) return false;
    gaps_[log_.all()] = 0;
    for (const LayerSet& standard : round) gaps_[standard] = *log_.Gap(standard, seed_);
    return true;
  }

  bool Passes(const LayerSet& standard) { return Try({standard}) && gaps_.at(standard) <= 1; }

  // The gap of `fewer`, if each layer costs what it did alone.
  double Predict(const LayerSet& fewer, const LayerSet& tried) const {
    double gap = gaps_.at(tried);
    for (int layer = 0; layer < layers_; ++layer) {
      if (tried[layer] && !fewer[layer]) gap += alone_[layer];
    }
    return gap;
  }

  bool IsDoomed(const LayerSet& standard) const {
    return std::ranges::any_of(gaps_, [&](const auto& tried) {
      return tried.second > kClearFailure && IsPartOf(standard, tried.first);
    });
  }

  LayerSet Even(int count) const {
    LayerSet standard = needed_;
    for (int i = 1; i <= count; ++i) {
      standard[(2 * i * (layers_ + 1) + count + 1) / (2 * (count + 1)) - 1] = true;
    }
    return standard;
  }

  // The heaviest layers: `most` of them, or fewer if the weights say that those will do.
  LayerSet Suggest(const LayerWeights& weights, int most) const {
    LayerSet standard = log_.all();
    int count = layers_;
    double gap = weights.base;
    for (const int layer : weights.Order()) {
      if (needed_[layer]) continue;
      gap += weights.of_layer[layer];
      if (count-- <= most && gap > 1) break;
      standard[layer] = false;
    }
    return standard;
  }

  const LayerSet& Best() const {
    return std::ranges::min_element(gaps_, {},
                                    [&](const auto& tried) {
                                      return std::pair(
                                          tried.second <= 1 ? CountOf(tried.first) : layers_ + 1,
                                          tried.second);
                                    })
        ->first;
  }

  TrialLog& log_;
  int seed_;
  int layers_;
  std::map<LayerSet, double> gaps_;
  std::vector<double> alone_;  // What each layer costs while all others are standard.
  LayerSet needed_;            // The layers that clearly fail even then.
};

double MeanOf(const std::vector<double>& gaps) {
  return std::accumulate(gaps.begin(), gaps.end(), 0.0) / static_cast<double>(gaps.size());
}

// The best of many trials on one seed is partly luck, so the finalists are tried on others.
class Finals {
 public:
  // The last finalist has all layers.
  Finals(TrialLog& log, std::vector<LayerSet> finalists)
      : log_(log), finalists_(std::move(finalists)) {}

  const LayerSet& Decide(int first_seed) {
    for (int seed = first_seed; seed < kSearchSeeds; ++seed) {
      const size_t leader = Leader();
      std::vector<LayerSet> round;
      if (IsOpen(leader)) round.push_back(finalists_[leader]);
      if (leader > 0 && IsOpen(leader - 1)) round.push_back(finalists_[leader - 1]);
      if (std::ssize(round) >= log_.left() && round.size() > 1) round.pop_back();
      if (round.empty() || !log_.Try(round, seed)) break;
    }
    return finalists_[Leader()];
  }

 private:
  struct Noise {
    double deviation = 0;  // Of one gap.
    size_t freedom = 0;
  };

  Noise PooledNoise() const {
    double squares = 0;
    size_t freedom = 0;
    for (const LayerSet& standard : finalists_) {
      const std::vector<double> gaps = log_.GapsOf(standard);
      if (standard == log_.all() || gaps.size() < 2 || std::isinf(MeanOf(gaps))) continue;
      for (const double gap : gaps) squares += (gap - MeanOf(gaps)) * (gap - MeanOf(gaps));
      freedom += gaps.size() - 1;
    }
    return {freedom == 0 ? 0 : std::sqrt(squares / static_cast<double>(freedom)), freedom};
  }

  double ErrorOf(const std::vector<double>& gaps) const {
    return PooledNoise().deviation / std::sqrt(static_cast<double>(gaps.size()));
  }

  // The smallest that seems within the margin. One that has no trial yet has more layers than one
  // that has passed, and so the benefit of the doubt.
  size_t Leader() const {
    for (size_t i = 0; i + 1 < finalists_.size(); ++i) {
      const std::vector<double> gaps = log_.GapsOf(finalists_[i]);
      if (gaps.empty() || MeanOf(gaps) + kCaution * ErrorOf(gaps) <= 1) return i;
    }
    return finalists_.size() - 1;
  }

  // Whether a further seed could move it to the other side of the margin.
  bool IsOpen(size_t index) const {
    if (index + 1 == finalists_.size()) return false;
    const std::vector<double> gaps = log_.GapsOf(finalists_[index]);
    if (gaps.empty()) return true;
    if (PooledNoise().freedom < 2) return MeanOf(gaps) < kClearFailure;
    return std::abs(MeanOf(gaps) - 1) < kSettled * ErrorOf(gaps);
  }

  TrialLog& log_;
  std::vector<LayerSet> finalists_;
};

FewestLayers SearchWith(TrialLog& log, int layers) {
  const int most = kTrialsForEachLayer * layers;
  log.set_limit(most - layers / kLayersForEachFinalTrial);
  for (int seed = 0; seed < kSearchSeeds; ++seed) {
    // Once a baseline has diverged, the next goes ahead alone.
    if (seed > 0 && (!log.Try({}, seed) || !log.Gap(log.all(), seed))) continue;
    Explorer explorer(log, seed);
    if (!explorer.ReplaceEachLayer()) continue;
    explorer.Prune(explorer.SpaceEvenly());
    explorer.FollowWeights();
    if (log.is_waiting()) break;
    log.set_limit(most);
    return {Finals(log, explorer.Finalists()).Decide(seed + 1), explorer.Contributions()};
  }
  return {log.all(), std::vector<std::optional<double>>(layers)};
}

}  // namespace

std::optional<FewestLayers> FindFewestLayers(int layers, double margin,
                                             const TryPlacements& try_round) {
  TrialLog log(layers, margin, try_round);
  FewestLayers fewest = SearchWith(log, layers);
  if (log.is_waiting()) return std::nullopt;
  for (std::optional<double>& contribution : fewest.contributions) {
    if (contribution) *contribution *= margin;
  }
  return fewest;
}

}  // namespace ablate
