#include "worker/engine/eval/indicators.h"

#include <ATen/ops/tensor.h>

#include <array>
#include <format>

#include "worker/engine/eval/histogram.h"
#include "worker/engine/model/inference.h"
#include "worker/engine/ops/maps.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

constexpr int64_t kDiagonals = 4;
constexpr auto kQuantiles = std::to_array<std::pair<const char*, double>>({{"score_min", 0},
                                                                           {"score_p01", 0.01},
                                                                           {"score_p25", 0.25},
                                                                           {"score_p50", 0.5},
                                                                           {"score_p75", 0.75},
                                                                           {"score_p99", 0.99},
                                                                           {"score_max", 1}});

double Total(const Tensor& x) { return x.sum().item<double>(); }

// Over the entries of one sequence's maps, which come in tiles of rows.
struct MapSums {
  double entropy = 0;
  Tensor squares;  // For each head.
  double deviations = 0;
  double first_column = 0;
  std::array<double, kDiagonals> diagonals{};

  // `weights` is [H, rows, begin + rows].
  void Add(const Tensor& weights, int64_t begin) {
    entropy -= Total(weights.clamp_min(std::numeric_limits<float>::min()).log_().mul_(weights));
    const Tensor tile_squares = weights.square().sum({1, 2}).to(at::kDouble);
    squares = squares.defined() ? squares + tile_squares : tile_squares;
    if (const int64_t heads = weights.size(0); heads > 1)
      deviations += Total((weights - weights.mean(0)).square_().sum(0).div_(heads - 1).sqrt_());
    first_column += Total(weights.select(2, 0));
    for (int64_t n = 0; n < kDiagonals; ++n)
      diagonals[n] += Total(weights.diagonal(begin - n, 1, 2));
  }
};

// NaN while it is of nothing.
struct Mean {
  double sum = 0;
  double count = 0;

  void Add(double value) {
    sum += value;
    ++count;
  }
  double value() const { return sum / count; }
};

class LayerIndicators {
 public:
  // The map of one sequence.
  void Add(const AttentionMap& map, int64_t heads, int64_t length, at::Device device) {
    // A CPU wants tiles that fit its cache, and a GPU few launches.
    const int64_t numbers = int64_t{1} << (device.is_cuda() ? 25 : 19);
    const int64_t rows = std::max<int64_t>(numbers / (heads * length), 1);
    MapSums sums;
    for (int64_t begin = 0; begin < length; begin += rows) {
      const Tensor scores = map.scores(begin, std::min(begin + rows, length)).squeeze(0);
      sums.Add(CausalWeights(scores, map.weighting, map.window), begin);
      if (map.has_own_scores) CountScores(scores.cpu().contiguous(), begin, map.window);
      NoteWork();
    }
    const auto h = static_cast<double>(heads);
    const auto l = static_cast<double>(length);
    entropy_.Add(sums.entropy / h);
    concentration_.Add(Total(sums.squares.sqrt()) / h);
    head_diversity_.Add(sums.deviations / (l * (l + 1) / 2));
    sink_.Add(sums.first_column / (h * l));
    for (int64_t n = 0; n < std::min(kDiagonals, length); ++n)
      local_focus_[n].Add(sums.diagonals[n] / (h * static_cast<double>(length - n)));
  }

  std::vector<std::pair<std::string, double>> Values() const {
    std::vector<std::pair<std::string, double>> values = {
        {"entropy", entropy_.value()},
        {"concentration", concentration_.value()},
        {"head_diversity", head_diversity_.value()},
        {"sink", sink_.value()}};
    for (int64_t n = 0; n < kDiagonals; ++n)
      values.emplace_back(std::format("local_focus[{}]", n), local_focus_[n].value());
    for (const auto& [name, share] : kQuantiles) values.emplace_back(name, scores_.Quantile(share));
    return values;
  }

 private:
  // Those that their query sees.
  void CountScores(const Tensor& tile, int64_t begin, int64_t window) {
    const auto rows = tile.accessor<float, 3>();
    for (int64_t head = 0; head < rows.size(0); ++head) {
      for (int64_t row = 0; row < rows.size(1); ++row) {
        const float* end = rows[head][row].data() + begin + row + 1;
        scores_.Add({end - std::min(begin + row + 1, window), end});
      }
    }
  }

  Mean entropy_;
  Mean concentration_;
  Mean head_diversity_;
  Mean sink_;
  std::array<Mean, kDiagonals> local_focus_;
  Histogram scores_;
};

}  // namespace

std::vector<Indicator> Inspect(Decoder& model, std::span<const std::vector<int64_t>> sequences) {
  const ModelConfig& config = model.config();
  const at::Device device = model.kernels().device();
  int64_t longest = 1;
  for (const auto& ids : sequences) longest = std::max(longest, std::ssize(ids));
  const Inference inference(model, Layers::kAll, longest);

  std::map<size_t, LayerIndicators> layers;
  for (const auto& ids : sequences) {
    if (ids.empty()) continue;
    inference.VisitMaps(at::tensor(ids).unsqueeze(0).to(device),
                        [&](size_t layer, const AttentionMap& map) {
                          layers[layer].Add(map, config.heads, std::ssize(ids), device);
                        });
  }
  std::vector<Indicator> indicators;
  for (const auto& [layer, found] : layers) {
    for (const auto& [name, value] : found.Values())
      indicators.push_back(
          {static_cast<int64_t>(layer) + 1, config.layer_mixers[layer], name, value});
  }
  return indicators;
}

}  // namespace ablate
