#include "worker/engine/commands/model_arguments.h"

#include <format>
#include <sstream>

#include "common/base/cores.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/storage/model_folder.h"

namespace ablate {
namespace {

Sequence ParseSequence(const std::string& line, const ModelConfig& model) {
  const Json ids = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!ids.is_array())
    throw BadInput("expected a JSON array of token ids, as `ablate tokenize` prints");
  Sequence sequence;
  for (const Json& id : ids) {
    if (!id.is_number_integer())
      throw BadInput(std::format("entry {} is not a whole number", sequence.size() + 1));
    if (id.get<uint64_t>() >= static_cast<uint64_t>(model.vocabulary)) {
      throw BadInput(std::format("id {} is outside the model's vocabulary of {}", DumpJson(id),
                                 model.vocabulary));
    }
    sequence.push_back(id);
  }
  return sequence;
}

}  // namespace

Arguments ModelArguments(std::span<char*> words, std::set<std::string> options,
                         std::set<std::string> flags) {
  options.insert({"--kernels", "--device", "--precision"});
  flags.insert("--allow-code");
  return {words, options, flags};
}

OpenedModel OpenModel(const Arguments& arguments) {
  PrepareProcess(std::stoi(arguments.Get("--threads", std::to_string(UsableCores()))));
  auto kernels =
      MakeKernels(arguments.kernel_choice(), OpenDevice(arguments.Get("--device", "auto")),
                  PrecisionNamed(arguments.Get("--precision", "float32")));
  auto model = LoadModelFolder(arguments.path(), *kernels, {.any = arguments.Has("--allow-code")});
  return {std::move(kernels), std::move(model)};
}

Layers LayersOf(const Arguments& arguments) {
  return arguments.Has("--skip") ? Layers::kSkipVariants : Layers::kAll;
}

std::string TokensName(const Arguments& arguments) {
  return arguments.Get("--tokens-name", arguments.Get("--tokens"));
}

std::vector<Sequence> ReadSequences(const Arguments& arguments, const ModelConfig& model,
                                    int64_t spare_ids) {
  if (!arguments.Has("--tokens")) throw BadInput("the command needs --tokens FILE");
  const bool is_limited = LayersOf(arguments) == Layers::kAll && !FixedStreamsOf(model).empty();
  const int64_t most = model.context + spare_ids;
  std::vector<Sequence> sequences;
  std::istringstream lines(ReadFile(arguments.Get("--tokens")));
  int64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      const int64_t size = std::ssize(sequences.emplace_back(ParseSequence(line, model)));
      if (is_limited && size > most) {
        throw BadInput(
            std::format("{} ids are too many: the model's fixed stream allows {}", size, most));
      }
    } catch (const BadInput& error) {
      throw BadInput(std::format("{}:{}: {}", TokensName(arguments), number, error.what()));
    }
  }
  return sequences;
}

}  // namespace ablate
