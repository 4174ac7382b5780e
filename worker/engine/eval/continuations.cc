#include "worker/engine/eval/continuations.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <format>
#include <optional>
#include <utility>

#include "common/base/error.h"
#include "worker/engine/model/inference.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

// Of one batch. A single sequence may exceed them.
struct Limits {
  int64_t tokens;
  int64_t padding;  // In tokens: about what one more pass costs.
  int64_t cache_bytes;
  int64_t logit_bytes;
};
constexpr Limits kCpuLimits{1024, 24, int64_t{1} << 27, int64_t{1} << 26};
constexpr Limits kGpuLimits{16384, 2048, int64_t{1} << 31, int64_t{1} << 30};

// A token to score, by the position that predicts it.
struct Target {
  int64_t position;
  int64_t token;
  ContinuationScore* score;
};

// Ids that go through the model as one row of a batch.
struct Row {
  std::vector<int32_t> ids;
  std::vector<Target> targets;
  int64_t parent = 0;  // Of a branch: its trunk's place in their batch.

  int64_t length() const { return std::ssize(ids); }

  // Each token but the last is an input to the next.
  void Continue(std::span<const int32_t> continuation, ContinuationScore* score) {
    for (size_t i = 1; i < continuation.size(); ++i) {
      targets.push_back({length(), continuation[i], score});
      ids.push_back(continuation[i - 1]);
    }
  }
};

// A prompt: its context, and the continuations that need a pass of their own from that one's cache.
struct Tree {
  Row trunk;
  std::vector<Row> branches;
  int64_t depth = 0;
};

// Equal continuations are scored once, so that rounding cannot break their tie.
size_t FirstEqual(const Prompt& prompt, size_t index) {
  const auto& all = prompt.continuations;
  return std::ranges::find(all, all[index]) - all.begin();
}

Tree TreeOf(const Prompt& prompt, std::vector<ContinuationScore>& scores) {
  Tree tree{{prompt.context}};
  std::vector<size_t> long_ones;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (FirstEqual(prompt, i) != i) continue;
    tree.trunk.targets.push_back({tree.trunk.length() - 1, prompt.continuations[i][0], &scores[i]});
    if (prompt.continuations[i].size() > 1) long_ones.push_back(i);
  }
  for (const size_t i : long_ones) {
    Row& row = long_ones.size() == 1 ? tree.trunk : tree.branches.emplace_back();
    row.Continue(prompt.continuations[i], &scores[i]);
  }
  tree.depth = tree.trunk.length();
  for (const Row& branch : tree.branches)
    tree.depth = std::max(tree.depth, tree.trunk.length() + branch.length());
  return tree;
}

void RequireTokens(std::span<const int32_t> ids, const ModelConfig& model) {
  if (ids.empty()) throw BadInput("a context or a continuation has no tokens");
  for (const int32_t id : ids) {
    if (id >= 0 && id < model.vocabulary) continue;
    throw BadInput(
        std::format("id {} is outside the model's vocabulary of {}", id, model.vocabulary));
  }
}

class Scorer {
 public:
  Scorer(Decoder& model, Layers layers, int64_t longest)
      : model_(model),
        inference_(model, layers, longest),
        limits_(model.kernels().device().is_cuda() ? kGpuLimits : kCpuLimits) {}

  // Longest first.
  void ScoreWhole(std::span<const Row> rows) {
    while (!rows.empty()) {
      const auto batch = TakeBatch(rows, limits_.tokens);
      Collect(batch, inference_.Hidden(PaddedIds(batch)));
    }
  }

  // For trunks of one length, deepest first.
  void ScoreTrees(std::span<Tree> trees) {
    if (model_.config().has_python() && !first_cache_bytes_) {
      Cache cache = inference_.EmptyCache(1);
      inference_.Continue(OnDevice({0}).view({1, 1}), cache);
      first_cache_bytes_ = cache.HasStandIn() ? 0 : cache.bytes();
    }
    while (!trees.empty()) {
      const int64_t depth = trees[0].depth;
      const int64_t most_cached = limits_.cache_bytes / CacheBytes(depth);
      const int64_t count = std::clamp<int64_t>(
          std::min(most_cached, limits_.tokens / trees[0].trunk.length()), 1, std::ssize(trees));
      std::vector<Row> trunks;
      std::vector<Row> branches;
      for (Tree& tree : trees.first(count)) {
        for (Row& branch : tree.branches)
          branches.emplace_back(std::move(branch)).parent = std::ssize(trunks);
        trunks.push_back(std::move(tree.trunk));
      }
      trees = trees.subspan(count);
      Cache cache = inference_.EmptyCache(depth);
      Collect(trunks, inference_.Continue(PaddedIds(trunks), cache));
      std::ranges::stable_sort(branches, std::greater(), &Row::length);
      ScoreBranches(branches, cache, most_cached);
    }
  }

  // Applies the head to all that has been collected.
  void Flush() {
    if (pending_.empty()) return;
    std::vector<int64_t> tokens;
    tokens.reserve(pending_.size());
    for (const Target& target : pending_) tokens.push_back(target.token);
    const int64_t blocks = (std::ssize(tokens) - 1) / BlockRows() + 1;
    const auto hidden = at::cat(pending_hidden_).tensor_split(blocks);
    const auto targets = OnDevice(tokens).tensor_split(blocks);
    auto next = pending_.begin();
    for (int64_t block = 0; block < blocks; ++block) {
      Tensor logits = model_.Logits(hidden[block]);
      const Tensor greedy = (logits.argmax(1) == targets[block]).cpu();
      const Tensor scores = model_.kernels().CrossEntropy(logits, targets[block], {}).cpu();
      for (int64_t i = 0; i < scores.size(0); ++i, ++next) {
        next->score->log_probability += scores.const_data_ptr<float>()[i];
        next->score->greedy &= greedy.const_data_ptr<bool>()[i];
      }
      NoteWork();
    }
    pending_.clear();
    pending_hidden_.clear();
  }

 private:
  void ScoreBranches(std::span<const Row> branches, const Cache& trunks, int64_t most_cached) {
    while (!branches.empty()) {
      const auto batch = TakeBatch(branches, most_cached);
      std::vector<int64_t> parents;
      parents.reserve(batch.size());
      for (const Row& branch : batch) parents.push_back(branch.parent);
      Cache cache = trunks.Select(OnDevice(parents));
      Collect(batch, inference_.Continue(PaddedIds(batch), cache));
    }
  }

  // From the front of `rows`, which come longest first.
  std::span<const Row> TakeBatch(std::span<const Row>& rows, int64_t most_rows) const {
    const int64_t length = rows[0].length();
    const int64_t most = std::min({most_rows, limits_.tokens / length, std::ssize(rows)});
    int64_t count = 1;
    for (int64_t padding = 0; count < most; ++count) {
      padding += length - rows[count].length();
      if (padding > limits_.padding) break;
    }
    return std::exchange(rows, rows.subspan(count)).first(count);
  }

  // Of one sequence. A mixer that has no cache of its own keeps its inputs.
  int64_t CacheBytes(int64_t length) const {
    ModelConfig config = model_.config();
    config.context = length;
    int64_t numbers = 0;
    for (const MixerCost& layer : LayerCosts(config, 1))
      numbers += std::max(static_cast<int64_t>(layer.cache), length * config.hidden);
    return numbers * int64_t{sizeof(float)} + first_cache_bytes_.value_or(0);
  }

  int64_t BlockRows() const {
    return std::max<int64_t>(limits_.logit_bytes / 4 / model_.config().vocabulary, 1);
  }

  Tensor OnDevice(const std::vector<int64_t>& numbers) const {
    return at::tensor(numbers).to(model_.kernels().device());
  }

  // The padding is at the end, where it changes nothing before it.
  Tensor PaddedIds(std::span<const Row> batch) const {
    const int64_t length = batch[0].length();
    std::vector<int64_t> ids(batch.size() * length);
    for (int64_t i = 0; i < std::ssize(batch); ++i)
      std::ranges::copy(batch[i].ids, ids.begin() + i * length);
    return OnDevice(ids).view({-1, length});
  }

  // Keeps the positions that predict a target, until there are enough for the head to be fast.
  void Collect(std::span<const Row> batch, const Tensor& hidden) {
    std::vector<int64_t> places;
    for (int64_t i = 0; i < std::ssize(batch); ++i) {
      for (const Target& target : batch[i].targets) {
        places.push_back(i * hidden.size(1) + target.position);
        pending_.push_back(target);
      }
    }
    pending_hidden_.push_back(hidden.flatten(0, 1).index_select(0, OnDevice(places)));
    if (std::ssize(pending_) >= limits_.tokens) Flush();
  }

  const Decoder& model_;
  Inference inference_;
  Limits limits_;
  // After one token. No formula has the state of a Python mixer, which may be far above
  // attention's.
  std::optional<int64_t> first_cache_bytes_;
  std::vector<Target> pending_;
  std::vector<Tensor> pending_hidden_;
};

}  // namespace

std::vector<std::vector<ContinuationScore>> ScoreContinuations(Decoder& model,
                                                               std::span<const Prompt> prompts,
                                                               Layers layers) {
  std::vector<std::vector<ContinuationScore>> scores(prompts.size());
  std::vector<Row> whole;
  std::vector<Tree> trees;
  int64_t longest = 1;
  for (size_t i = 0; i < prompts.size(); ++i) {
    if (prompts[i].continuations.empty()) continue;
    RequireTokens(prompts[i].context, model.config());
    for (const auto& ids : prompts[i].continuations) RequireTokens(ids, model.config());
    scores[i].resize(prompts[i].continuations.size(), {.greedy = true});
    Tree tree = TreeOf(prompts[i], scores[i]);
    longest = std::max(longest, tree.depth);
    if (tree.branches.empty()) {
      whole.push_back(std::move(tree.trunk));
    } else {
      trees.push_back(std::move(tree));
    }
  }

  Scorer scorer(model, layers, longest);
  std::ranges::stable_sort(whole, std::greater(), &Row::length);
  scorer.ScoreWhole(whole);
  std::ranges::stable_sort(trees, std::greater(), [](const Tree& tree) {
    return std::pair(tree.trunk.length(), tree.depth);
  });
  for (auto first = trees.begin(); first != trees.end();) {
    const auto end = std::find_if(first, trees.end(), [&](const Tree& tree) {
      return tree.trunk.length() != first->trunk.length();
    });
    scorer.ScoreTrees({first, end});
    first = end;
  }
  scorer.Flush();

  for (size_t i = 0; i < prompts.size(); ++i) {
    for (size_t j = 0; j < scores[i].size(); ++j)
      scores[i][j] = scores[i][FirstEqual(prompts[i], j)];
  }
  return scores;
}

}  // namespace ablate
