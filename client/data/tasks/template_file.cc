// A user's task, from TASK.yaml.

#include <algorithm>
#include <format>
#include <map>
#include <optional>
#include <sstream>

#include "client/data/tasks/definition.h"
#include "client/data/tasks/text_template.h"
#include "common/base/files.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/yaml.h"

namespace ablate::tasks {
namespace {

using Names = std::vector<std::string>;
using ListReader = std::function<Names(const Row&)>;

const Node* Optional(const Node& file, std::string_view key) {
  const auto found = std::ranges::find(file.entries, key, &Entry::key);
  return found == file.entries.end() ? nullptr : &found->value;
}

const Node& Required(const Node& file, std::string_view key, std::string_view example) {
  if (const Node* node = Optional(file, key)) return *node;
  file.where.Fail(std::format("the task needs a line such as {}: {}", key, example));
}

const std::string& Scalar(const Node& node, std::string_view key) {
  if (!node.is_scalar()) FailExpected(node, key, "text", "put it in double quotes");
  return node.text;
}

// YAML takes a text that starts with {{ for a map, and says so in its own terms.
Node ReadYaml(const std::filesystem::path& file) {
  try {
    return ReadYamlFile(file);
  } catch (const BadInput& error) {
    std::istringstream lines(ReadFile(file));
    for (std::string line; std::getline(lines, line);) {
      if (line.find("{{") >= line.find_first_of("\"'#")) continue;
      throw BadInput(std::string(error.what()) + "; put a text with {{ in double quotes");
    }
    throw;
  }
}

void CheckKeys(const Node& file, const Names& keys) {
  // The harness's names for the same things.
  static const std::map<std::string, std::string> renamed = {
      {"output_type", "type"},    {"doc_to_text", "context"},        {"doc_to_choice", "choices"},
      {"doc_to_target", "label"}, {"target_delimiter", "delimiter"}, {"dataset_path", "data"}};
  for (const Entry& entry : file.entries) {
    if (std::ranges::count(keys, entry.key) > 0) continue;
    const auto known = renamed.find(entry.key);
    const std::string& meant = known == renamed.end() ? entry.key : known->second;
    entry.where.Fail(UnknownName("key", entry.key, Nearest(meant, keys), keys));
  }
}

// A list of templates, or the name of a field that holds a list.
ListReader ParseList(const Node& node, std::string_view key) {
  if (node.is_scalar()) {
    return [field = ParseField(node, key)](const Row& row) { return row.Texts(field); };
  }
  if (node.items.size() < 2) FailExpected(node, key, "a field's name or a list of two or more");
  std::vector<TextTemplate> items;
  items.reserve(node.items.size());
  for (const Node& item : node.items) items.emplace_back(item, std::format("an item of {}", key));
  return [items](const Row& row) {
    Names texts;
    for (const TextTemplate& item : items) texts.push_back(item.Fill(row));
    return texts;
  };
}

// A label of digits is the gold position of every row.
std::optional<int64_t> FixedGold(const Node& label) {
  const bool is_number = label.is_scalar() && !label.text.empty() && label.text.size() < 10 &&
                         label.text.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? std::optional<int64_t>(std::stoi(label.text)) : std::nullopt;
}

class MultipleChoice {
 public:
  explicit MultipleChoice(const Node& file)
      : context_(Required(file, "context", R"("Question: {{question}}\nAnswer:")"), "context"),
        choices_(ParseList(Required(file, "choices", R"(["{{a}}", "{{b}}"])"), "choices")) {
    const Node& context = *Optional(file, "context");
    if (!context_.has_fields() && !context.text.empty() &&
        context.text.find(' ') == std::string::npos) {
      context.where.Fail(std::format(R"(context names no field; write "{{{{{}}}}}" for that one)",
                                     Escape(context.text)));
    }
    const Node& label = Required(file, "label", "answer");
    label_ = ParseField(label, "label");
    fixed_gold_ = FixedGold(label);
    if (const Node* labels = Optional(file, "labels")) {
      if (fixed_gold_) labels->where.Fail("labels has no use where label is a position");
      labels_ = ParseList(*labels, "labels");
    }
    if (const Node* node = Optional(file, "delimiter")) delimiter_ = Scalar(*node, "delimiter");
  }

  bool has_fixed_gold() const { return fixed_gold_.has_value(); }

  Example operator()(const Row& row) const {
    Example example{context_.Fill(row), choices_(row), 0, delimiter_};
    example.gold = Gold(row, example.choices);
    return example;
  }

 private:
  int64_t Gold(const Row& row, const Names& choices) const {
    if (fixed_gold_) {
      if (*fixed_gold_ < std::ssize(choices)) return *fixed_gold_;
      throw BadInput(std::format("the label is {}, but the row's choices are 0 to {} (see {})",
                                 *fixed_gold_, choices.size() - 1, label_.named_at));
    }
    if (!labels_) return row.Position(label_, choices);
    const Names labels = labels_(row);
    if (labels.size() < choices.size()) {
      throw BadInput(std::format("the row has {} choices but {} labels for them (see {})",
                                 choices.size(), labels.size(), label_.named_at));
    }
    // A row may have fewer choices than the template has letters for.
    return row.LabelAmong(label_, {labels.begin(), labels.begin() + std::ssize(choices)});
  }

  TextTemplate context_;
  ListReader choices_;
  Field label_;
  std::optional<int64_t> fixed_gold_;
  ListReader labels_;
  std::string delimiter_ = " ";
};

TextTemplate ParseText(const Node& file) {
  CheckKeys(file, {"format", "type", "data", "text"});
  const Node& node = Required(file, "text", R"("{{text}}")");
  TextTemplate text(node, "text");
  if (!text.has_fields()) node.where.Fail(R"(text names no field; write one as "{{name}}")");
  return text;
}

Definition DefinitionOfType(const Node& file) {
  const Node& type = Required(file, "type", "multiple_choice");
  const std::string& name = Scalar(type, "type");
  if (name == "multiple_choice") {
    CheckKeys(file,
              {"format", "type", "data", "context", "choices", "label", "labels", "delimiter"});
    const MultipleChoice task(file);
    return {.read = task, .normalized = true, .fixed_gold = task.has_fixed_gold()};
  }
  if (name == "perplexity") {
    return {Measure::kPerplexity, [text = ParseText(file)](const Row& row) {
              const std::string document = text.Fill(row);
              return Document(document, document);
            }};
  }
  if (name == "last_word") {
    return {Measure::kLastWord,
            [text = ParseText(file)](const Row& row) { return LastWord(text.Fill(row)); }};
  }
  const Names types = {"multiple_choice", "perplexity", "last_word"};
  type.where.Fail(UnknownName("type", name, Nearest(name, types), types));
}

}  // namespace

std::string TypeOf(const Task& task) {
  if (task.measure == Measure::kMultipleChoice) return "multiple_choice";
  return task.measure == Measure::kPerplexity ? "perplexity" : "last_word";
}

std::shared_ptr<const Definition> ReadTemplateFile(const std::filesystem::path& file) {
  const Node top = ReadYaml(file);
  if (!top.is_map()) FailExpected(top, "a task", "lines of key: value");
  RequireFirstFormat(top);
  // A misspelt `type` is then reported as that, and not as missing.
  CheckKeys(top, {"format", "type", "data", "context", "choices", "label", "labels", "delimiter",
                  "text"});
  Definition definition = DefinitionOfType(top);
  if (const Node* data = Optional(top, "data")) definition.data = Scalar(*data, "data");
  return std::make_shared<Definition>(std::move(definition));
}

}  // namespace ablate::tasks
