// The paper's nine tasks, in the fields of their Hugging Face data sets.

#include <format>
#include <utility>

#include "client/data/tasks/cleaning.h"
#include "client/data/tasks/definition.h"
#include "client/data/tasks/python_text.h"
#include "common/base/error.h"

namespace ablate::tasks {
namespace {

std::string Ask(const std::string& question) { return "Question: " + question + "\nAnswer:"; }

// The field `label` has the gold choice's position.
Example Labelled(const Row& row, std::string context, std::vector<std::string> choices) {
  const int64_t gold = row.Position({"label"}, choices);
  return {std::move(context), std::move(choices), gold};
}

Example ArcEasy(const Row& row) {
  Example example{Ask(row.Text({"question"})), row.Texts({"choices.text"})};
  const std::vector<std::string> labels = row.Texts({"choices.label"});
  if (labels.size() != example.choices.size()) {
    throw BadInput(std::format("the row has {} choices but {} labels for them",
                               example.choices.size(), labels.size()));
  }
  example.gold = row.LabelAmong({"answerKey"}, labels);
  return example;
}

Example BoolQ(const Row& row) {
  return {row.Text({"passage"}) + "\n" + Ask(row.Text({"question"}) + "?"),
          {"no", "yes"},
          row.LabelAmong({"label"}, {"0", "1", "false", "true", "no", "yes"}) % 2};
}

// Each choice has a space of its own, so that two come before it.
Example Copa(const Row& row) {
  const std::string premise(WithoutLastCharacter(Strip(row.Text({"premise"}))));
  const bool cause = row.LabelAmong({"question"}, {"cause", "effect"}) == 0;
  return {premise + (cause ? " because" : " therefore"),
          {" " + LowerFirst(row.Text({"choice1"})), " " + LowerFirst(row.Text({"choice2"}))},
          row.Position({"label"}, {"choice1", "choice2"})};
}

Example Piqa(const Row& row) {
  return Labelled(row, Ask(row.Text({"goal"})), {row.Text({"sol1"}), row.Text({"sol2"})});
}

Example SciQ(const Row& row) {
  return {std::string(StripLeft(row.Text({"support"}))) + "\n" + Ask(row.Text({"question"})),
          {row.Text({"distractor1"}), row.Text({"distractor2"}), row.Text({"distractor3"}),
           row.Text({"correct_answer"})},
          3};
}

Example Rte(const Row& row) {
  return {row.Text({"sentence1"}) + "\n" + Ask(row.Text({"sentence2"}) + " True or False?"),
          {"True", "False"},
          row.LabelAmong({"label"}, {"0", "1", "entailment", "not_entailment"}) % 2};
}

Example HellaSwag(const Row& row) {
  std::vector<std::string> endings = row.Texts({"endings"});
  for (std::string& ending : endings) ending = CleanHellaSwag(ending);
  const std::string context = row.Text({"activity_label"}) + ": " + row.Text({"ctx_a"}) + " " +
                              Capitalize(row.Text({"ctx_b"}));
  return Labelled(row, CleanHellaSwag(context), std::move(endings));
}

Example WikiText(const Row& row) {
  const std::string page = row.Text({"page"});
  return Document(DetokenizeWikiText(page), page);
}

Example Lambada(const Row& row) { return LastWord(row.Text({"text"})); }

const std::vector<std::pair<std::string, Definition>>& Definitions() {
  static const std::vector<std::pair<std::string, Definition>> definitions = {
      {"arc_easy", {.read = ArcEasy, .normalized = true}},
      {"boolq", {.read = BoolQ}},
      {"copa", {.read = Copa}},
      {"piqa", {.read = Piqa, .normalized = true}},
      {"sciq", {.read = SciQ, .normalized = true, .fixed_gold = true}},
      {"rte", {.read = Rte}},
      {"hellaswag", {.read = HellaSwag, .normalized = true}},
      {"wikitext", {.measure = Measure::kPerplexity, .read = WikiText}},
      {"lambada_openai", {.measure = Measure::kLastWord, .read = Lambada}}};
  return definitions;
}

}  // namespace

Example Document(std::string scored, std::string_view original) {
  return {.choices = {std::move(scored)},
          .delimiter = "",
          .words = CountWords(original),
          .bytes = std::ssize(original)};
}

Example LastWord(std::string_view text) {
  if (Strip(text).empty()) throw BadInput("the row's text has no last word to predict");
  const size_t space = text.rfind(' ');
  if (space == std::string_view::npos) return {"", {std::string(text)}};
  return {std::string(text.substr(0, space)), {std::string(text.substr(space + 1))}};
}

std::vector<std::string> BuiltInTasks() {
  std::vector<std::string> names;
  for (const auto& [name, definition] : Definitions()) names.push_back(name);
  return names;
}

std::shared_ptr<const Definition> BuiltInDefinition(std::string_view name) {
  for (const auto& [known, definition] : Definitions()) {
    if (known == name) return std::make_shared<Definition>(definition);
  }
  return nullptr;
}

}  // namespace ablate::tasks
