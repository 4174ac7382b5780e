#include <ATen/ops/tensor.h>

#include <iostream>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/output_file.h"
#include "worker/engine/commands/commands.h"
#include "worker/engine/commands/model_arguments.h"
#include "worker/engine/storage/safetensors.h"

namespace ablate {
namespace {

constexpr int64_t kBatchTokens = 4096;

// In the file's metadata, so that it is told from a model's weights.
constexpr const char* kGradientsKey = "ablate_gradients";

bool HoldsGradients(std::string_view content) {
  try {
    return ParseSafetensors(content, "").metadata.contains(kGradientsKey);
  } catch (const BadInput&) {
    return false;
  }
}

void PrintRows(const Tensor& scores) {
  const auto values = scores.accessor<float, 2>();
  for (int64_t row = 0; row < scores.size(0); ++row) {
    Json line = Json::array();
    for (int64_t i = 0; i < scores.size(1); ++i) line.push_back(NumberToJson(values[row][i]));
    std::cout << DumpJson(line) << '\n';
  }
}

// Neighbours of one length share a batch, as the sequences of a training step do.
void ScoreAll(Decoder& model, const std::vector<Sequence>& sequences, Layers layers,
              std::optional<float> gradient_scale) {
  for (auto next = sequences.begin(); next != sequences.end();) {
    const int64_t length = std::ssize(*next);
    if (length < 2) {
      std::cout << "[]\n";
      ++next;
      continue;
    }
    Sequence ids;
    for (; next != sequences.end() && std::ssize(*next) == length && std::ssize(ids) < kBatchTokens;
         ++next) {
      ids.insert(ids.end(), next->begin(), next->end());
    }
    const Tensor windows = at::tensor(ids).view({-1, length}).to(model.kernels().device());
    PrintRows(model.Score(windows, layers, gradient_scale).cpu());
  }
}

}  // namespace

int ScoreCommand(std::span<char*> words) {
  const Arguments arguments = ModelArguments(words, {"--tokens", "--gradients"}, {"--skip"});
  const auto [kernels, model] = OpenModel(arguments);
  const Layers layers = LayersOf(arguments);
  // A line's last id is a target and no input.
  const auto sequences = ReadSequences(arguments, model->config(), /*spare_ids=*/1);
  if (!arguments.Has("--gradients")) {
    ScoreAll(*model, sequences, layers, std::nullopt);
    return kExitSuccess;
  }

  int64_t targets = 0;
  for (const Sequence& sequence : sequences)
    targets += std::max<int64_t>(std::ssize(sequence) - 1, 0);
  if (targets == 0)
    throw BadInput(arguments.Get("--tokens") + ": a gradient needs a line of at least two ids");
  const std::filesystem::path out = CheckedOutputFile(
      arguments.Get("--gradients"), {"a gradient", {".safetensors"}, HoldsGradients});
  ScoreAll(*model, sequences, layers, 1 / static_cast<double>(targets));
  Parameters& parameters = model->parameters();
  WriteSafetensorsFile(parameters.Named(parameters.Gradients()), out, {{kGradientsKey, "1"}});
  return kExitSuccess;
}

}  // namespace ablate
