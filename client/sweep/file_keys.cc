#include "client/sweep/file_keys.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>

#include "ablate/probes.h"
#include "ablate/variants.h"
#include "client/data/hub/catalog.h"
#include "client/data/tasks/tasks.h"
#include "client/data/tokenizer/bpe_trainer.h"
#include "client/sweep/placement.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"
#include "common/study/procedures/procedure.h"

namespace ablate::sweep {
namespace {

std::string ReadChoice(const Node& node, std::string_view key, const Range::Choices& choices) {
  const std::string folded = Fold(ReadText(node, key));
  std::vector<std::string> names;
  for (const std::vector<std::string>& spellings : choices) {
    if (std::ranges::count(spellings, folded, Fold) > 0) return spellings.front();
    names.push_back(spellings.front());
  }
  node.where.Fail(UnknownName(key, node.text, Nearest(node.text, names), names));
}

Json ReadInRange(const Node& node, std::string_view key, const Range& range) {
  using enum Range::Kind;
  if (range.kind == kFlag) return ReadFlag(node, key);
  if (range.kind == kChoice) return ReadChoice(node, key, range.choices);
  if (range.kind == kOther) return ReadText(node, key);
  if (range.kind == kReal) {
    const double number = ReadReal(node, key);
    if (!range.Contains(number)) FailExpected(node, key, range.Text());
    return number;
  }
  const int64_t high = std::isinf(range.high) ? INT64_MAX : std::llround(range.high);
  return (range.kind == kCount ? ReadCount : ReadSize)(node, key, std::llround(range.low), high);
}

void ReadByteSize(const Node& node, Setting& size) { size.value = ReadBytes(node, size.key); }

void ReadBetas(const Node& node, Setting& betas) {
  if (node.items.size() != 2) FailExpected(node, betas.key, "two numbers, as in [0.9, 0.95]");
  betas.value = {ReadInRange(node.items[0], betas.key, SpecKey("train.beta1").range),
                 ReadInRange(node.items[1], betas.key, SpecKey("train.beta2").range)};
}

void ReadPath(const Node& node, Setting& path) {
  path.value = path.paths.emplace_back(ReadText(node, path.key), node.where).text;
}

void ReadPaths(const Node& node, Setting& setting) {
  Json texts;
  for (const Node& item : ReadList(node, setting.key)) {
    ReadPath(item, setting);
    texts.push_back(setting.value);
  }
  if (texts.size() > 1) setting.value = texts;
}

// A public tokenizer's name, a path, or {train_bpe: N}.
void ReadTokenizer(const Node& node, Setting& tokenizer) {
  if (node.is_scalar()) {
    tokenizer.value = Fold(node.text);
    const bool is_name = FindKey(tokenizer.key)->range.Contains(Fold(node.text));
    if (!is_name || node.text.find_first_of("/.") != node.text.npos) ReadPath(node, tokenizer);
  } else if (node.entries.empty()) {
    FailExpected(node, tokenizer.key, "a tokenizer.json or {train_bpe: 2048}");
  }
  for (const auto& [key, where, value] : node.entries) {
    if (key != "train_bpe") where.Fail(UnknownName("key", key, "train_bpe", {"train_bpe"}));
    tokenizer.value[key] = ReadSetting("data.tokenizer.train_bpe", value).value;
  }
}

// With kOther, they are only what an editor suggests.
Range Named(const std::vector<std::string>& names, Range::Kind kind = Range::Kind::kOther) {
  Range range{kind};
  for (const std::string& name : names) range.choices.push_back({name});
  return range;
}

// Name, range, help and default. ReadSweep reads those at the top of the file, and eval's.
std::vector<FileKey> PlanningKeys() {
  using enum Range::Kind;
  const Range any;
  const Range tokens = Range::Count(1, kMaxTokens);
  std::vector<std::string> variants;
  for (const Variant& variant : Variants()) variants.push_back(variant.name);
  std::vector<std::string> probes;
  for (const ProbeKind& probe : ProbeKinds()) probes.emplace_back(probe.name);
  return {
      {{"name", any, "One line of any text, up to 200 bytes", "the file's, without its extension"}},
      {{"variants", Named(variants), "[Built-in variants](variants.md), or .py files",
        "required without `arms` or `search`"}},
      {{"options", {kSection}, "Each variant's options, under its name"}},
      {{"placements", Named(PlacementNames()), "Which layers stay standard", "`uniform`"}},
      {{"arms", {kSection}, "[Named designs](#arms), as in `nope: {model.positions: none}`"}},
      {{"against", any,
        "[The arm, or the grid's `KEY=VALUE`](#against), that the verdicts refer to",
        "`baseline`"}},
      {{"tune", {kSection}, "[A key and its values](#tuning), of which each arm gets its best"}},
      {{"search", {kSection}, "[Finds few standard layers](search.md) that a variant needs"}},
      {{"match", Range::OneOf({{"none"}, {"parameters"}}),
        "[Sets each arm's `ffn`](#budgets) to give the baseline's count", "`none`"}},
      {{"seeds", any, "A count (`3` is 0, 1 and 2), a list (`[7]`), or `{min: 3, max: 12}`", "1"}},
      {{"baseline", Range::Flag(), "Adds standard attention at each grid point", "`true`"}},
      {{"priority", Range::Count(-1e6, 1e6),
        "Higher runs start first, and [preempt](scheduling.md#priorities-and-preemption) others",
        "0"}},
      {{"format", Range::Size(1, 1), "The version of the file's format", "1"}},
      {{"grid", {kSection}, "[Further axes](#the-grid), as in `train.lr: [1e-3, 3e-3]`"}},
      {{"ladder", any,
        "[Rungs](#ladders) that each set several keys, such as a width and a length"}},
      {{"model", {kSection}, "The decoder", "required"}},
      {{"data", {kSection}, "The text and its tokenizer, or a probe", "required"}},
      {{"train", {kSection}, "The recipe", Key::kRequired}},
      {{"eval", {kSection}, "What to measure on each run"}},
      {{"resources", {kSection}, "How a run is carried out"}},

      {{"seeds.min", Range::Count(2, kMaxAdaptiveSeeds), "The seeds that every cell gets", "3"}},
      {{"seeds.max", Range::Count(2, kMaxAdaptiveSeeds), "The most that a cell gets", "required"}},
      {{"seeds.margin", Range::AtLeast(0), "A difference within it is `equivalent`", "0"}},
      {{"seeds.metric", any, "Or `train_loss`, or a score of one of `eval.tasks`",
        "`val_loss`, or a probe's accuracy"}},

      {{"tune.seeds", Range::Count(1, 100), "The seeds that each value is tried on", "2"}},

      {{"search.variant", Named(variants), "A built-in variant, or a .py file", "required"}},
      {{"search.margin", Range::Above(0), "How much worse than the baseline a placement may be",
        "required"}},
      {{"search.metric", any, "As `seeds.metric`", "`val_loss`, or a probe's accuracy"}},

      {{"model.preset", Named(PresetNames(), kChoice), "[One of the paper's sizes](#presets)"},
       {.before = "model.hidden"}},
      {{"model.init_from", any,
        "[A model folder](models.md#start-from-a-pretrained-model), for the weights, the sizes and "
        "the tokenizer"},
       {.read = ReadPath, .before = "model.hidden"}},
      {{"model.layers", Range::Size(1, kMaxLayers), "The depth", Key::kRequired},
       {.before = "model.heads"}},

      {{"data.text", any, "[Files, folders or globs](text.md)"}, {ReadPaths}},
      {{"data.source", Named(hub::NamesOf(hub::Kind::kCorpus), kChoice),
        "[A public corpus](downloads.md#sources)"},
       {.instead_of = "data.text"}},
      {{"data.dataset", any, "From `ablate data prepare` or `import`"}, {ReadPath, "data.text"}},
      {{"data.source_tokens", tokens, "[How much](downloads.md#amounts) of `source` to take",
        "the run's length"}},
      {{"data.field", any, "The field or column of `text` that holds a document", "`text`"}},
      {{"data.skip_bad", Range::Flag(), "Leaves out and counts what cannot be read", "`false`"}},
      {{"data.tokenizer", Named(hub::NamesOf(hub::Kind::kTokenizer)),
        "`pythia`, `gpt2`, a `tokenizer.json`, or `{train_bpe: N}`", "required"},
       {ReadTokenizer}},
      {{"data.tokenizer.train_bpe", Range::Size(kSmallestVocabulary, 1 << 20),
        "Learns this many ids from the text"},
       {.instead_of = "data.tokenizer"}},
      {{"data.validation_tokens", Range::Count(2, kMaxTokens), "Tokens held out from training",
        "scales with the corpus"}},
      {{"data.fixed_text", any, "A file that starts with the constant text of `fixed_seq_qk`",
        "the training data"},
       {ReadPath}},
      {{"data.probe", Named(probes, kChoice), "[A synthetic task](probes.md) in place of text"},
       {.instead_of = "data.text"}},
      {{"data.pairs", Range::Count(1, Probe::kMostAnswers), "The pairs that `mqar` is to recall",
        "required there"}},
      {{"data.tokens", Range::Count(1, Probe::kMostAnswers),
        "The tokens that `selective_copy` is to copy", "required there"}},
      {{"data.vocabulary", SpecKey("model.vocabulary").range, "A probe's number of ids",
        "required there"}},

      {{"train.tokens", tokens, "In place of `steps`, and rounded up to whole ones"},
       {.instead_of = "train.steps", .before = "train.batch"}},
      {{"train.flops", Range::Above(0), "In place of `steps`: [the cost](#budgets) of each run"},
       {.instead_of = "train.steps", .before = "train.batch"}},
      {{"train.betas", any, "AdamW's β₁ and β₂", "`[0.9, 0.9999]`"},
       {.read = ReadBetas, .before = "train.weight_decay"}},

      {{"eval.tasks", Named(tasks::BuiltInTasks()), "Built-in tasks, `all` of them, or your own"}},
      {{"eval.task_dir", any, "The folder of the tasks' rows and your templates", "the cache's"}},
      {{"eval.contexts", SpecKey("model.context").range,
        "Further lengths for perplexity tasks; metrics end in `@LENGTH`"},
       {.has_other_forms = true}},
      {{"eval.limit", Range::Count(1, 1e9), "Scores only the first rows of each task", "`all`"}},
      {{"eval.indicators", Range::Size(0, 1 << 16),
        "Validation sequences for the indicators, or `false`", "8"},
       {.has_other_forms = true}},

      {{"resources.memory", any, "What one rank may use: `512MB`, `24GB`, `16GiB`",
        "80 GB on a GPU, and no limit on a CPU"},
       {ReadByteSize}},
  };
}

}  // namespace

const std::vector<FileKey>& FileKeys() {
  static const std::vector<FileKey> rows = [] {
    std::vector<FileKey> keys;
    for (const Key& key : SpecKeys()) {
      if (key.in_sweep_file) keys.push_back({key});
    }
    for (FileKey& key : PlanningKeys()) {
      key.decides_result = InSettings(key.name) && !key.name.starts_with("resources.");
      keys.insert(std::ranges::find(keys, key.before, &Key::name), key);
    }
    return keys;
  }();
  return rows;
}

const FileKey* FindKey(std::string_view name) {
  const auto found = std::ranges::find(FileKeys(), name, &Key::name);
  return found == FileKeys().end() ? nullptr : &*found;
}

bool InSettings(std::string_view name) {
  return name.starts_with("model.") || name.starts_with("data.") || name.starts_with("train.") ||
         name.starts_with("resources.");
}

bool Overlap(std::string_view a, std::string_view b) {
  static const auto topics = [] {
    std::map<std::string_view, std::string_view> all;
    for (const FileKey& key : FileKeys()) {
      if (!key.instead_of.empty()) all[key.name] = key.instead_of;
    }
    return all;
  }();
  const auto topic = [](std::string_view name) {
    return topics.contains(name) ? topics.at(name) : name;
  };
  return topic(a) == topic(b);
}

Setting ReadSetting(std::string_view name, const Node& node) {
  const FileKey& key = *FindKey(name);
  if (node.items.size() > 1 && key.decides_result && key.read != ReadPaths &&
      key.read != ReadBetas) {
    FailExpected(node, name, "one value",
                 std::format("for several values, put {} under grid", name));
  }
  Setting setting{std::string(name), key.read ? Json() : ReadInRange(node, name, key.range),
                  node.where};
  if (key.read) key.read(node, setting);
  return setting;
}

Json DefaultOf(std::string_view name) {
  std::string text(FindKey(name)->by_default);
  std::erase(text, '`');
  return ReadSetting(name, {.kind = Node::Kind::kScalar, .text = text}).value;
}

}  // namespace ablate::sweep
