#include "worker/engine/python/python_mixer.h"

#include <iostream>

#include "worker/engine/model/training_pass.h"
#include "worker/engine/python/interpreter.h"
#include "worker/engine/python/operators.h"
#include "worker/engine/python/pairing.h"
#include "worker/engine/runtime/gpu.h"
#include "worker/engine/runtime/heartbeat.h"
#include "worker/engine/runtime/random.h"

namespace ablate {
namespace {

// Runs the layer's Python source, and wraps the `Mixer` that it defines. Here and in the mixer's
// methods, an error in that code is BadInput with its traceback.
class EmbeddedMixer : public Mixer {
 public:
  explicit EmbeddedMixer(const MixerSite& site) : prefix_(site.prefix) {
    const PythonAnswer created =
        CallPython({{"action", "create"},
                    {"site", PreparePythonSite(site.model, site.layer, site.kernels)},
                    {"index", site.layer}});
    id_ = created.fields.at("layer");
    has_map_ = created.fields.at("has_map");
    has_step_ = created.fields.at("has_step");
    for (size_t i = 0; i < created.tensors.size(); ++i)
      Declare(created.fields.at("tensors").at(i), created.tensors[i], site.parameters);
    // Those that have standard attention's names start from its values anyway.
    std::map<std::string, Tensor> nested;
    for (const auto& [standard, own] : PairWithStandard(site.parameters, prefix_, site.model)) {
      if (own->parts.front().name != prefix_ + standard) nested[prefix_ + standard] = own->tensor;
    }
    site.parameters.AddInitializer([this, nested](uint64_t seed) {
      for (const auto& [name, matrix] : nested)
        matrix.detach().copy_(InitialMatrix(seed, name, matrix.size(0), matrix.size(1)));
      Ask("initialize", {{"seed", RandomKey(seed, prefix_)}});
      NoteWork();
    });
    NoteWork();
  }

  EmbeddedMixer(const EmbeddedMixer&) = delete;
  EmbeddedMixer& operator=(const EmbeddedMixer&) = delete;

  ~EmbeddedMixer() override {
    try {
      Ask("drop", Json::object());
    } catch (const std::exception& error) {
      std::cerr << "cannot free a Python mixer: " << error.what() << '\n';
    }
  }

  Tensor Forward(const MixerInput& input) const override {
    const OfferedInput offered(input);
    const Json arguments = {{"training", TrainingPass::Key().has_value()}, {"seed", PassSeed()}};
    return Ask("forward", arguments, {input.x}).tensors.at(0);
  }

  Tensor Step(const MixerInput& input, MixerCache& cache) const override {
    if (!has_step_) return Mixer::Step(input, cache);
    const OfferedInput offered(input);
    Json arguments = {{"names", Json::array()}, {"length", cache.length()}, {"seed", PassSeed()}};
    std::vector<Tensor> tensors = {input.x};
    for (const auto& [name, tensor] : cache.TakeAll()) {
      arguments["names"].push_back(name);
      tensors.push_back(tensor);
    }
    const PythonAnswer answer = Ask("decode", arguments, tensors);
    for (size_t i = 1; i < answer.tensors.size(); ++i)
      cache.Put(answer.fields.at("names").at(i - 1).get<std::string>(), answer.tensors[i]);
    return answer.tensors.at(0);
  }

  std::optional<AttentionMap> Map(const MixerInput& input) const override {
    if (!has_map_) return {};
    const OfferedInput offered(input);
    const Tensor weights = Ask("attention_map", {{"seed", PassSeed()}}, {input.x}).tensors.at(0);
    const auto scores = [weights](int64_t begin, int64_t end) {
      return weights.slice(2, begin, end).slice(3, 0, end).log();
    };
    return AttentionMap{.scores = scores, .has_own_scores = false};
  }

  MixerAudit Audit() const override {
    const Json audit = Ask("audit", Json::object()).fields;
    return {audit.at("unread_options"), audit.at("replaced_tensors"), audit.at("exact_gradients")};
  }

 private:
  void Declare(const Json& entry, const Tensor& tensor, Parameters& parameters) const {
    const std::string name = prefix_ + entry.at("name").get<std::string>();
    if (entry.at("origin") == "constant") {
      parameters.AddConstant(name, tensor);
    } else {
      const Role role = tensor.dim() >= 2 ? Role::kMatrix : Role::kBias;
      parameters.Adopt(name, tensor, entry.at("origin") == "own" ? Role::kOwn : role,
                       entry.at("decays"));
    }
  }

  // The same when a layer is run again for its backward pass, and after a restart.
  uint64_t PassSeed() const { return RandomKey(TrainingPass::Key().value_or(0), prefix_); }

  PythonAnswer Ask(const char* action, Json request,
                   const std::vector<Tensor>& tensors = {}) const {
    request["action"] = action;
    request["layer"] = id_;
    return CallPython(request, tensors);
  }

  std::string prefix_;
  int64_t id_ = 0;
  bool has_map_ = false;
  bool has_step_ = false;
};

const bool kRegistered = RegisterMixer<EmbeddedMixer>(R"({"name": "python"})");

}  // namespace

Json PreparePythonSite(const ModelConfig& model, int64_t layer, const Kernels& kernels) {
  const bool tuned = kernels.name() == "tuned" && OpenedGpu() == nullptr;  // The CPU's set.
  OfferOperators(tuned);
  const MixerConfig mixer = MixerOf(model, layer);
  const Json settings = {{"hidden", model.hidden},
                         {"heads", model.heads},
                         {"kv_heads", model.kv_heads},
                         {"head_dim", model.head_dim()},
                         {"context", model.context},
                         {"layers", model.layers()},
                         {"qk_norm", model.qk_norm},
                         {"rope_theta", model.rope_theta},
                         {"model_positions", model.positions},
                         {"model_qkv_bias", model.qkv_bias},
                         {"norm_epsilon", model.norm_epsilon},
                         {"options", ParseJson(mixer.options, "the variant's options")}};
  return {{"source", mixer.python.source},
          {"modules", mixer.python.modules},
          {"settings", settings},
          {"device", kernels.device().str()},
          {"bf16", kernels.dtype() == at::kBFloat16},
          {"tuned", tuned}};
}

std::map<std::string, std::string> ImportedPackages() {
  if (!PythonIsLoaded()) return {};
  return CallPython({{"action", "packages"}}).fields.at("packages");
}

}  // namespace ablate
