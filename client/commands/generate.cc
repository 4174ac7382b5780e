#include <unistd.h>

#include <format>
#include <iostream>
#include <limits>
#include <utility>

#include "client/commands/engine_call.h"
#include "client/data/tokenizer/tokenizer_config.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

struct GenerateOptions {
  std::filesystem::path model;
  std::string prompt;
  int max_tokens = 128;
  // These are negative unless given.
  double temperature = -1;
  int top_k = -1;
  double top_p = -1;
  int seed = 0;
  bool ids = false;
  bool skip = false;
  EngineOptions engine;
};

// Whether more bytes could make a character of these.
bool StartsCharacter(std::string_view bytes) {
  return ValidUtf8Prefix(std::string(bytes) + "\x80\x80\x80") > bytes.size() ||
         ValidUtf8Prefix(std::string(bytes) + "\xBF\xBF\xBF") > bytes.size();
}

// Takes the whole characters from the front of `bytes`, with U+FFFD for what can never be one. A
// token may end within a character, whose start stays behind.
std::string TakeCharacters(std::string& bytes) {
  std::string text;
  while (true) {
    const size_t valid = ValidUtf8Prefix(bytes);
    text.append(bytes, 0, valid);
    bytes.erase(0, valid);
    if (bytes.empty() || StartsCharacter(bytes)) return text;
    size_t broken = 1;
    while (broken < bytes.size() && StartsCharacter(bytes.substr(0, broken + 1))) ++broken;
    bytes.erase(0, broken);
    AppendUtf8(U'\uFFFD', text);
  }
}

// The tokenizer's end-of-text token first, and then those that the model's files name.
Json EndTokens(const Tokenizer& tokenizer, const fs::path& tokenizer_path) {
  const std::string own =
      ChooseEndOfText(tokenizer, tokenizer_path, ConfiguredEndOfText(tokenizer_path));
  Json ids = Json::array({*tokenizer.IdOf(own)});
  for (const char* name : {"config.json", "generation_config.json"}) {
    const fs::path path = tokenizer_path.parent_path() / name;
    const Json config = fs::exists(path) ? ReadJsonFile(path) : Json();
    if (!config.contains("eos_token_id")) continue;
    // One id iterates as a list of one does.
    for (const Json& id : config["eos_token_id"]) {
      if (id.is_number_unsigned()) ids.push_back(id);
    }
  }
  return ids;
}

Json SettingsOf(const GenerateOptions& options, const Json& end_tokens) {
  Json settings = {
      {"max_tokens", options.max_tokens}, {"seed", options.seed}, {"end_tokens", end_tokens}};
  if (options.top_k >= 0) settings["top_k"] = options.top_k;
  if (options.top_p >= 0) settings["top_p"] = options.top_p;
  if (options.top_k >= 0 || options.top_p >= 0) settings["temperature"] = 1;
  if (options.temperature >= 0) settings["temperature"] = options.temperature;
  return settings;
}

void ExplainEnd(const std::string& end, int64_t count) {
  const std::string tokens = Counted(count, "token");
  if (end == "context") Note(std::format("Stopped after {}: the model's context is full.", tokens));
  if (end == "max_tokens") Note(std::format("Stopped after {}; --max-tokens allows more.", tokens));
}

constexpr CommandHelp kGenerateHelp = {
    "generate", "Continue a text with a model",
    R"(Prints the continuation as it comes. It ends at the end-of-text token, after
--max-tokens, or when the model's context is full. Each token is the likeliest
one, unless --temperature, --top-k or --top-p asks for sampling.)",
    R"(  ablate generate models/hybrid --prompt "The capital of France is"
  ablate generate models/hybrid --prompt "Once" --top-p 0.9 --seed 7)"};

int GenerateCommand(Arguments& arguments) {
  constexpr int kMost = std::numeric_limits<int>::max();
  GenerateOptions options;
  arguments.Add(Positional("MODEL", "A model folder"), options.model);
  arguments.Add({"--prompt", "TEXT", "The text to continue; without it, a new document"},
                options.prompt);
  arguments.AddNumber({"--max-tokens", "N", "The most new tokens; 128 by default"},
                      options.max_tokens, 1, kMost);
  arguments.AddNumber({"--temperature", "T", "Divides the logits; 1 with --top-k or --top-p"},
                      options.temperature, 0, 100);
  arguments.AddNumber({"--top-k", "K", "Samples from the K likeliest tokens"}, options.top_k, 1,
                      kMost);
  arguments.AddNumber({"--top-p", "P", "Samples from the fewest whose probability reaches P"},
                      options.top_p, 0, 1);
  arguments.AddNumber({"--seed", "N", "Of the sampling; 0 by default"}, options.seed, 0, kMost);
  arguments.AddSwitch("--ids", "Prints a JSON array of ids, not text", options.ids);
  arguments.AddSwitch("--skip", "Leaves out a hybrid's variant layers", options.skip);
  AddEngineOptions(arguments, options.engine);
  arguments.Parse();

  if (ValidUtf8Prefix(options.prompt) < options.prompt.size())
    throw BadInput("the prompt is not valid UTF-8");
  if (!fs::is_directory(options.model))
    throw BadInput(options.model.string() + ": there is no such folder");
  const TokenizerFile file = ReadTokenizerFile(options.model);
  const Tokenizer tokenizer = LoadTokenizer(file);
  const Json end_tokens = EndTokens(tokenizer, file.path);
  std::vector<int32_t> prompt;
  Encoder(tokenizer).Encode(options.prompt, prompt);
  bool strips_space = prompt.empty() && tokenizer.AddsLeadingSpace();
  if (prompt.empty()) {
    // In training, one of these comes before each document.
    const std::string start = ConfiguredToken(file.path, "bos_token");
    prompt.push_back(start.empty() ? end_tokens[0].get<int32_t>() : tokenizer.IdOf(start).value());
  }

  std::vector<std::string> words = {"--tokens",      kEngineInput,
                                    "--tokens-name", "the prompt",
                                    "--settings",    DumpJson(SettingsOf(options, end_tokens))};
  if (options.skip) words.emplace_back("--skip");
  const std::vector<std::string> bytes_by_id = tokenizer.BytesById();
  const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  std::string pending;
  std::vector<size_t> ids;
  const auto show = [&] {
    const std::string text = TakeCharacters(pending);
    std::cout << (to_terminal ? Printable(text, "\n\t") : text) << std::flush;
  };
  return CallEngine("generate", options.model, options.engine, words, DumpJson(prompt),
                    [&](std::string_view line) {
                      const Json event = ParseJson(line, "the engine's output");
                      if (event.is_number()) {
                        ids.push_back(event);
                        // A model may have more ids than its tokenizer, as Qwen's do. They stand
                        // for no text.
                        if (!options.ids && ids.back() < bytes_by_id.size())
                          pending += bytes_by_id[ids.back()];
                        if (std::exchange(strips_space, false) && pending.starts_with(' '))
                          pending.erase(0, 1);
                        return show();
                      }
                      pending += options.ids ? DumpJson(ids) + "\n" : "\n";
                      show();
                      ExplainEnd(event.at("end"), std::ssize(ids));
                    });
}

const Subcommand kGenerateCommand(Group::kModels, 4, kGenerateHelp, GenerateCommand);

}  // namespace
}  // namespace ablate
