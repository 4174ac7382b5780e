#include <ATen/Context.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/tensor.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <set>

#include "common/base/error.h"
#include "common/base/json.h"
#include "worker/engine/check/causality.h"
#include "worker/engine/eval/continuations.h"
#include "worker/engine/eval/decoding_cost.h"
#include "worker/engine/eval/sampling.h"
#include "worker/engine/model/inference.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/device.h"

namespace ablate {
namespace {

ModelConfig RandomConfig(const std::string& variant, std::mt19937_64& random) {
  const auto size = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  ModelConfig config{.ffn = size(40),
                     .kv_heads = size(3),
                     .context = size(260),
                     .vocabulary = 1 + size(90),
                     .qk_norm = size(2) == 1,
                     .tie_embeddings = size(2) == 1,
                     .layer_mixers = {variant, "standard", variant}};
  config.heads = config.kv_heads * size(3);
  config.hidden = config.heads * 2 * size(9);
  return config;
}

// Gives each of the variant's layers small sizes of its own.
ModelConfig WithRandomSizes(ModelConfig config, const Variant& variant, std::mt19937_64& random) {
  for (int64_t layer = 0; layer < config.layers() && !variant.sizes.empty(); ++layer) {
    if (config.layer_mixers[layer] != variant.name) continue;
    Json options;
    for (const auto& [name, most] : variant.sizes) options[name] = 1 + random() % 7;
    PlaceMixer(config, {variant.name, {layer}, DumpJson(options)});
  }
  return config;
}

void Initialize(Decoder& model) {
  model.Initialize(0, std::vector<int64_t>(model.config().context, 0));
}

TEST(Variants, HaveTheParametersThatTheManifestPromises) {
  // These have the sizes of their own papers, and not those of standard attention.
  const std::set<std::string> later = {"gated_attention", "gated_deltanet", "gla", "mamba2"};
  std::mt19937_64 random(1);
  const Kernels kernels(at::kCPU, at::kFloat);
  for (const Variant& variant : Variants()) {
    for (int trial = 0; trial < 20; ++trial) {
      ModelConfig config = RandomConfig(variant.name, random);
      if (trial % 2 == 1) config = WithRandomSizes(config, variant, random);
      EXPECT_EQ(Decoder(config, kernels).parameters().count(), CountParameters(config))
          << variant.name;
      if (later.contains(variant.name)) continue;
      const int64_t excess =
          CostOf(variant, config, 1).parameters - StandardMixerParameters(config);
      EXPECT_LE(std::abs(excess), variant.name == "mlp" ? 3 * config.hidden / 2 : 0)
          << variant.name;
    }
  }
}

TEST(Variants, AreCausalOnEveryPath) {
  std::mt19937_64 random(2);
  for (const auto& kernels : {MakeKernels(KernelChoice::kBest, at::kCPU, at::kFloat),
                              MakeKernels(KernelChoice::kPortable, at::kCPU, at::kFloat),
                              MakeKernels(KernelChoice::kPortable, at::kCPU, at::kBFloat16)}) {
    for (const Variant& variant : Variants()) {
      for (int trial = 0; trial < 3; ++trial) {
        Decoder model(WithRandomSizes(RandomConfig(variant.name, random), variant, random),
                      *kernels);
        Initialize(model);
        EXPECT_NO_THROW(RequireCausal(model)) << variant.name << " " << kernels->name();
      }
    }
  }
}

// Lets each position see a thousandth of the next one's values.
class LeakyKernels : public Kernels {
 public:
  LeakyKernels() : Kernels(at::kCPU, at::kFloat) {}

  Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                   Weighting weighting) const override {
    return Kernels::Attention(q, k, v + 1e-3 * v.roll(-1, 1), weighting);
  }
};

TEST(RequireCausal, NamesThePositionOfAFaintLeak) {
  const LeakyKernels kernels;
  Decoder model({.hidden = 16,
                 .ffn = 16,
                 .heads = 2,
                 .context = 32,
                 .vocabulary = 50,
                 .rope_theta = 1e4,
                 .layer_mixers = {"standard"}},
                kernels);
  Initialize(model);
  EXPECT_THAT([&] { RequireCausal(model); },
              testing::ThrowsMessage<BadInput>(testing::HasSubstr("at position 0")));
}

at::Device TestDevice() {
  const char* name = std::getenv("ABLATE_TEST_DEVICE");
  return OpenDevice(name ? name : "cpu");
}

// With weights large enough for every path to matter.
void Randomize(Decoder& model) {
  at::manual_seed(0);
  for (const auto& [name, tensor] : model.Tensors()) {
    if (!tensor.is_floating_point()) {
      tensor.random_(model.config().vocabulary);
    } else if (tensor.dim() == 2) {
      tensor.normal_(0, 1 / std::sqrt(tensor.size(1)));
    } else {
      tensor.normal_(name.ends_with("norm.weight") ? 1 : 0, 0.2);
    }
  }
}

double LargestDifference(const Tensor& a, const Tensor& b) {
  return (a.to(at::kFloat) - b).abs().max().item<double>();
}

// Each variant, uniform and in hybrids, with and without grouped heads and qk_norm.
class EachVariant : public testing::TestWithParam<Variant> {
 protected:
  ModelConfig Config(int trial) {
    const std::string& variant = GetParam().name;
    ModelConfig config = RandomConfig(variant, random_);
    config.context = 150 + Below(60);
    config.qk_norm = trial % 2 == 1;
    config.qkv_bias = !config.qk_norm;
    config.heads = config.kv_heads * (trial < 2 ? 1 : 3);
    config.hidden = config.heads * 2 * (3 + Below(5));
    if (trial == 0) config.layer_mixers = {variant, variant};
    if (trial == 3) config.layer_mixers = {"standard", variant, "standard"};
    return config;
  }

  ModelConfig Sized(const ModelConfig& config) {
    return WithRandomSizes(config, GetParam(), random_);
  }

  int64_t Below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  Tensor RandomIds(const ModelConfig& config, int64_t batch) const {
    return at::randint(config.vocabulary, {batch, config.context}, at::kLong).to(device_);
  }

  const at::Device device_ = TestDevice();
  const std::unique_ptr<Kernels> best_ = MakeKernels(KernelChoice::kBest, device_, at::kFloat);
  std::mt19937_64 random_{3};
};

INSTANTIATE_TEST_SUITE_P(, EachVariant, testing::ValuesIn(Variants()),
                         [](const auto& info) { return info.param.name; });

// Decodes in steps of `sizes` positions, and then the rest at once.
Tensor Decode(const Inference& inference, const Tensor& ids, std::vector<int64_t> sizes) {
  Cache cache = inference.EmptyCache(ids.size(1));
  std::vector<Tensor> hidden;
  sizes.push_back(ids.size(1));
  hidden.reserve(sizes.size());
  for (const int64_t size : sizes)
    hidden.push_back(
        inference.Continue(ids.slice(1, cache.length(), cache.length() + size), cache));
  return at::cat(hidden, 1);
}

TEST_P(EachVariant, DecodesFromItsCacheWhatTheFullPassGives) {
  const Kernels portable(device_, at::kFloat);
  for (const Kernels* kernels : {static_cast<const Kernels*>(best_.get()), &portable}) {
    for (int trial = 0; trial < 4; ++trial) {
      Decoder model(trial == 0 ? Config(trial) : Sized(Config(trial)), *kernels);
      Randomize(model);
      const Tensor ids = RandomIds(model.config(), 1 + trial % 3);
      for (const Layers layers : {Layers::kAll, Layers::kSkipVariants}) {
        const Tensor full = model.Hidden(ids, layers);
        const Inference inference(model, layers, ids.size(1));
        EXPECT_LT(LargestDifference(inference.Hidden(ids), full), 1e-4) << trial;
        EXPECT_LT(LargestDifference(Decode(inference, ids, {1, 1, 1, 5, 1}), full), 1e-4) << trial;
        EXPECT_LT(LargestDifference(Decode(inference, ids, {140, 1, 1}), full), 1e-4) << trial;
      }
    }
  }
}

TEST_P(EachVariant, DecodesAmongOthersAndWithoutPositions) {
  for (int trial = 0; trial < 2; ++trial) {
    ModelConfig config = Config(trial);
    config.context = 20;
    config.positions = trial == 0 ? "none" : "rotary";
    config.qkv_bias = config.qk_norm;
    config.layer_mixers = {GetParam().name, "rnd_emb_qk", "fixed_seq_qk", "standard",
                           GetParam().name};
    std::ranges::shuffle(config.layer_mixers, random_);
    Decoder model(config, *best_);
    EXPECT_EQ(model.parameters().count(), CountParameters(config));
    Randomize(model);
    const Tensor ids = RandomIds(config, 2);
    const Inference inference(model, Layers::kAll, config.context);
    EXPECT_LT(LargestDifference(Decode(inference, ids, {3, 1, 1}), model.Hidden(ids, Layers::kAll)),
              1e-4);
  }
}

TEST_P(EachVariant, DecodesInBf16AndWithScoresInTheThousands) {
  const Kernels bf16(device_, at::kBFloat16);
  for (const Kernels* kernels : {static_cast<const Kernels*>(best_.get()), &bf16}) {
    ModelConfig config = Config(2);
    config.layer_mixers.resize(1);
    Decoder model(config, *kernels);
    Randomize(model);
    for (const auto& [name, tensor] : model.Tensors()) {
      if (kernels != &bf16 && (name.ends_with("q_proj.weight") || name.ends_with("k_proj.weight")))
        tensor.mul_(30);
    }
    const Tensor ids = RandomIds(config, 2);
    const Tensor decoded =
        Decode(Inference(model, Layers::kAll, config.context), ids, std::vector<int64_t>(60, 1));
    EXPECT_LT(LargestDifference(decoded, model.Hidden(ids, Layers::kAll)),
              kernels == &bf16 ? 0.1 : 3e-3);
  }
}

TEST_P(EachVariant, WouldDecodeByRecomputingWithoutACacheOfItsOwn) {
  Decoder model(Config(1), *best_);
  Randomize(model);
  const Tensor ids = RandomIds(model.config(), 2);
  const Tensor full = model.Hidden(ids, Layers::kAll);
  const std::vector<Tensor> fixed = model.FixedInputs(9);
  const RotaryTable rotary = model.Rotary(9);
  const at::NoGradGuard no_gradients;
  Cache cache(model.config().layers(), 9, device_);
  for (const int64_t size : {4, 1, 3}) {
    const auto part = [&](const Tensor& x, int dim) { return x.narrow(dim, cache.length(), size); };
    const auto step = [&](size_t layer, const Mixer& mixer, MixerInput& input) {
      if (fixed[layer].defined()) input.fixed = part(fixed[layer], 1);
      return mixer.Mixer::Step(input, cache.layer(layer));
    };
    const Tensor hidden = model.HiddenBy(step, part(ids, 1),
                                         {part(rotary.cos, 0), part(rotary.sin, 0)}, Layers::kAll);
    EXPECT_LT(LargestDifference(hidden, part(full, 1)), 1e-4);
    cache.Advance(size);
  }
  EXPECT_TRUE(cache.HasStandIn());
}

TEST_P(EachVariant, CachesTheBytesThatPlanGivesInBf16) {
  const ModelConfig config = Sized(Config(0));
  const Kernels half(at::kCPU, at::kBFloat16);
  Decoder model(config, half);
  Initialize(model);
  // The paper's table has these two in half precision, and the engine keeps them in float32.
  const bool as_the_paper = GetParam().name.ends_with("approx");
  double bytes = 0;
  const std::vector<MixerCost> costs = LayerCosts(config, 1);
  for (size_t layer = 0; layer < costs.size(); ++layer) {
    const bool doubled = as_the_paper && config.layer_mixers[layer] == GetParam().name;
    bytes += costs[layer].cache_bytes * (doubled ? 2 : 1);
  }
  EXPECT_EQ(MeasureDecoding(model).at("cache_bytes"), bytes);
}

TEST_P(EachVariant, CachesWhatTheManifestPromises) {
  for (int trial = 0; trial < 4; ++trial) {
    ModelConfig config = trial == 1 ? Config(trial) : Sized(Config(trial));
    config.context = trial * trial * 5 + 1;
    const auto promised_bytes = [&](int64_t batch) {
      double numbers = 0;
      for (const MixerCost& layer : LayerCosts(config, batch)) numbers += layer.cache;
      return numbers * sizeof(float);
    };
    Decoder model(config, *best_);
    Randomize(model);
    const Inference inference(model, Layers::kAll, config.context);
    Cache cache = inference.EmptyCache(config.context);
    inference.Continue(RandomIds(config, 3), cache);
    EXPECT_EQ(cache.bytes(), promised_bytes(3));

    const Metrics measured = MeasureDecoding(model);
    ASSERT_EQ(measured.empty(), cache.HasStandIn());
    if (measured.empty()) continue;  // A contributed variant need not have a Step.
    EXPECT_EQ(measured.at("cache_bytes"), promised_bytes(1));
    EXPECT_GT(measured.at("decode_tokens_per_second"), 0);
  }
}

// By one full pass.
ContinuationScore ScoreAlone(Decoder& model, std::vector<int32_t> ids,
                             const std::vector<int32_t>& continuation, Layers layers) {
  const int64_t first = std::ssize(ids) - 1;
  ids.insert(ids.end(), continuation.begin(), continuation.end());
  const Tensor window = at::tensor(ids).to(model.kernels().device(), at::kLong).unsqueeze(0);
  const Tensor logits = model.Logits(model.Hidden(window.slice(1, 0, -1), layers)[0]);
  return {model.Score(window, layers, {}).slice(1, first).sum().item<double>(),
          logits.argmax(1).slice(0, first).equal(window[0].slice(0, first + 1))};
}

TEST_P(EachVariant, ScoresContinuationsAsIfEachWereAlone) {
  ModelConfig config = Sized(Config(2));
  config.vocabulary = 3;  // So that some are greedy, and some the same.
  Decoder model(config, *best_);
  Randomize(model);
  const auto random_ids = [&](int64_t count) {
    std::vector<int32_t> ids(count);
    for (int32_t& id : ids) id = static_cast<int32_t>(Below(3));
    return ids;
  };
  std::vector<Prompt> prompts = {{random_ids(1), {random_ids(config.context), random_ids(140)}},
                                 {random_ids(config.context), {{0}, {2}}}};
  while (prompts.size() < 40) {
    Prompt& prompt = prompts.emplace_back(random_ids(Below(2) == 0 ? 100 : 1 + Below(4)));
    for (int64_t left = Below(4); left >= 0; --left)
      prompt.continuations.push_back(random_ids(1 + Below(Below(2) == 0 ? 2 : 40)));
  }
  prompts.back().continuations.push_back(prompts.back().continuations[0]);

  for (const Layers layers : {Layers::kAll, Layers::kSkipVariants}) {
    const auto scores = ScoreContinuations(model, prompts, layers);
    EXPECT_EQ(scores.back().back().log_probability, scores.back()[0].log_probability);
    int greedy = 0;
    for (size_t i = 0; i < prompts.size(); ++i) {
      for (size_t j = 0; j < prompts[i].continuations.size(); ++j) {
        const auto alone =
            ScoreAlone(model, prompts[i].context, prompts[i].continuations[j], layers);
        EXPECT_NEAR(scores[i].at(j).log_probability, alone.log_probability, 2e-4) << i << " " << j;
        EXPECT_EQ(scores[i].at(j).greedy, alone.greedy) << i << " " << j;
        greedy += alone.greedy;
      }
    }
    EXPECT_GT(greedy, 0);
  }
}

TEST(ChooseToken, DrawsInProportionFromWhatIsKept) {
  const std::vector<float> logits = {std::log(0.1F), std::log(0.4F), std::log(0.2F),
                                     std::log(0.3F)};
  const auto expect_shares = [&](const Sampling& sampling, const std::vector<double>& expected) {
    constexpr int kDraws = 20000;
    std::vector<double> shares(logits.size());
    for (int i = 0; i < kDraws; ++i) shares.at(ChooseToken(logits, sampling, i)) += 1.0 / kDraws;
    EXPECT_THAT(shares, testing::Pointwise(testing::DoubleNear(0.012), expected));
  };
  expect_shares({}, {0, 1, 0, 0});
  expect_shares({.temperature = 1}, {0.1, 0.4, 0.2, 0.3});
  expect_shares({.temperature = 0.5}, {1 / 30., 16 / 30., 4 / 30., 9 / 30.});
  expect_shares({.temperature = 1, .top_k = 2}, {0, 4 / 7., 0, 3 / 7.});
  expect_shares({.temperature = 1, .top_p = 0.75}, {0, 4 / 9., 2 / 9., 3 / 9.});
  expect_shares({.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4 / 7., 0, 3 / 7.});
  expect_shares({.temperature = 1, .top_p = 0}, {0, 1, 0, 0});
  EXPECT_THROW(ChooseToken(std::vector{0.0F, NAN}, {}, 0), Error);
}

}  // namespace
}  // namespace ablate
