// From a task's text to the ids that are scored.

#include <algorithm>
#include <format>

#include "ablate/token_shard.h"
#include "client/data/tasks/definition.h"
#include "client/data/tasks/python_text.h"
#include "client/data/tokenizer/tokenizer_config.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/error.h"

namespace ablate::tasks {
namespace {

namespace fs = std::filesystem;
using Ids = std::vector<int32_t>;

std::optional<int32_t> StartOfText(const Tokenizer& tokenizer, const fs::path& file) {
  const std::string token = ConfiguredToken(file, "bos_token");
  if (token.empty()) return std::nullopt;
  if (const std::optional<int32_t> id = tokenizer.IdOf(token)) return id;
  throw BadInput((file.parent_path() / kTokenizerConfigFile).string() +
                 ": \"bos_token\" is not a token of the tokenizer");
}

Ids Encode(Encoder& encoder, std::string_view text) {
  Ids ids;
  encoder.Encode(text, ids);
  return ids;
}

// A continuation is what the whole text has past the context's number of tokens. White space at the
// context's end belongs to the continuation, as it does to the next word in running text.
TaskRow EncodeRow(Encoder& encoder, const Example& example, int32_t prefix_token) {
  const Ids context = Encode(encoder, StripRight(example.context));
  TaskRow row{.gold = example.gold, .words = example.words, .bytes = example.bytes};
  for (const std::string& choice : example.choices) {
    const Ids whole = Encode(encoder, example.context + example.delimiter + choice);
    const int64_t start = std::min(std::ssize(context), std::ssize(whole));
    row.choices.push_back({context.empty() ? Ids{prefix_token} : context,
                           {whole.begin() + start, whole.end()},
                           CountCharacters(choice)});
  }
  return row;
}

// Of the text that the gold choice's continuation stands for.
int64_t GoldBytes(const Example& example) {
  return std::ssize(example.context + example.delimiter + example.choices.at(example.gold)) -
         std::ssize(StripRight(example.context));
}

}  // namespace

TaskTokenizer LoadTaskTokenizer(const fs::path& dir) {
  const TokenizerFile file = ReadTokenizerFile(dir / kTokenizerFile);
  Tokenizer tokenizer = LoadTokenizer(file);
  std::optional<int32_t> prefix = StartOfText(tokenizer, file.path);
  if (!prefix) {
    prefix = tokenizer.IdOf(ChooseEndOfText(tokenizer, file.path, ConfiguredEndOfText(file.path)));
  }
  return {std::move(tokenizer), prefix.value_or(0)};
}

Evaluation MakeEvaluation(const Task& task, const TaskTokenizer& tokenizer, int64_t limit) {
  Evaluation evaluation{.measure = task.measure,
                        .task = task.name,
                        .prefix_token = tokenizer.prefix_token,
                        .normalized = task.definition->normalized,
                        .fixed_gold = task.definition->fixed_gold};
  Encoder encoder(tokenizer.tokenizer);
  const auto is_empty = [](const Choice& choice) { return choice.continuation.empty(); };
  bool has_tokens = false;
  for (const Example& example : ReadExamples(task, limit)) {
    try {
      evaluation.rows.push_back(EncodeRow(encoder, example, tokenizer.prefix_token));
      if (task.measure == Measure::kMultipleChoice)
        evaluation.rows.back().bytes = GoldBytes(example);
    } catch (const BadInput& error) {
      throw BadInput(std::format("{}:{}: {}", task.data.string(), example.row, error.what()));
    }
    if (std::ranges::none_of(evaluation.rows.back().choices, is_empty)) {
      has_tokens = true;
    } else if (task.measure != Measure::kPerplexity) {
      throw BadInput(std::format("{}:{}: a choice adds no token to the context, so it has no score",
                                 task.data.string(), example.row));
    }
  }
  if (!has_tokens) throw BadInput(task.data.string() + ": the rows have no text to score");
  return evaluation;
}

}  // namespace ablate::tasks
