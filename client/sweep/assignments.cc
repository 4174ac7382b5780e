#include "client/sweep/assignments.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>

#include "client/sweep/eval_section.h"
#include "client/sweep/file_keys.h"
#include "client/sweep/seed_rule.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/yaml.h"

namespace ablate::sweep {
namespace {

// Only options could make so many.
constexpr size_t kMaxKeys = 2000;

// Whether `key` is `section` or one of the keys in it.
bool IsWithin(std::string_view key, std::string_view section) {
  return key.starts_with(section) && (key.size() == section.size() || key[section.size()] == '.');
}

// A grid holds the same sections and settings as the file does.
std::string_view WithoutGrid(std::string_view key) {
  return key.starts_with(kGridPrefix) ? key.substr(kGridPrefix.size()) : key;
}

// Under grid, only settings and their sections are keys.
const FileKey* KeyAt(std::string_view key) {
  const std::string name(WithoutGrid(key));
  return name == key || InSettings(name + ".") ? FindKey(name) : nullptr;
}

bool IsSection(std::string_view key) {
  return key == "seeds" || (KeyAt(key) && KeyAt(key)->range.kind == Range::Kind::kSection);
}

bool IsValue(const Entry& entry) {
  if (entry.key == "seeds") return entry.value.entries.empty();
  return KeyAt(entry.key) && !IsSection(entry.key);
}

// What may be written in a section, or at the top of the file for the prefix "".
std::vector<std::string> KeysAfter(std::string_view prefix) {
  std::vector<std::string> keys;
  const std::string_view section = WithoutGrid(prefix);
  for (const FileKey& key : FileKeys()) {
    const bool is_there = prefix.empty()    ? key.name.find('.') == key.name.npos
                          : section.empty() ? InSettings(key.name)
                                            : key.name.starts_with(section);
    if (is_there) keys.emplace_back(key.name.substr(section.size()));
  }
  return keys;
}

// The full key that is meant by a name from another section, or from another training tool.
std::optional<std::string> KeyElsewhere(std::string_view name) {
  static const std::map<std::string, std::string> synonyms = {{"learningrate", "train.lr"},
                                                              {"dmodel", "model.hidden"},
                                                              {"intermediatesize", "model.ffn"},
                                                              {"seqlen", "model.context"},
                                                              {"sequencelength", "model.context"},
                                                              {"blocksize", "model.context"},
                                                              {"epochs", "train.tokens"},
                                                              {"dtype", "train.precision"},
                                                              {"maxgradnorm", "train.clip"},
                                                              {"beta1", "train.betas"},
                                                              {"beta2", "train.betas"},
                                                              {"worldsize", "resources.ranks"},
                                                              {"gpus", "resources.ranks"},
                                                              {"seed", "seeds"}};
  const std::string folded = Fold(name);
  if (const auto found = synonyms.find(folded); found != synonyms.end()) return found->second;
  for (const FileKey& key : FileKeys()) {
    if (Fold(key.name.substr(key.name.rfind('.') + 1)) == folded) return std::string(key.name);
  }
  return std::nullopt;
}

[[noreturn]] void FailUnknown(const Entry& entry) {
  const std::string_view key = entry.key;
  if (IsWithin(key, "grid.eval")) {
    entry.where.Fail("eval is the same for every run, so it belongs at the top, not under grid");
  }
  // The longest run of sections that the key starts with.
  std::string_view prefix;
  for (size_t dot = key.find('.'); dot != key.npos && IsSection(key.substr(0, dot));
       dot = key.find('.', dot + 1)) {
    prefix = key.substr(0, dot + 1);
  }
  const std::string_view name = key.substr(prefix.size());
  if (name.find_first_of(":=") != name.npos) {
    entry.where.Fail(
        std::format("unknown key {}; a colon and a space go before a value", Quote(name)));
  }
  if (entry.value.is_empty() && name.find_first_not_of("0123456789") == name.npos) {
    entry.where.Fail(
        std::format("unknown key {}; a comma ends a value, so write 1_000 or 0.5", Quote(name)));
  }
  if (prefix == kGridPrefix && (FindKey(name) || name.starts_with(kSeedsPrefix))) {
    entry.where.Fail(std::format("{} belongs at the top of the file, not under grid", name));
  }
  const std::vector<std::string> choices = KeysAfter(prefix);
  // `context` under eval is a slip for `contexts`, though the model has that key.
  std::optional<std::string> meant = prefix == kEvalPrefix ? Nearest(name, choices) : std::nullopt;
  if (!meant) meant = KeyElsewhere(name);
  if (!meant) meant = Nearest(name, choices);
  if (!meant && prefix.empty()) meant = Nearest(name, KeysAfter(kGridPrefix));
  entry.where.Fail(UnknownName("key", key, meant, choices));
}

void AddOnce(Entry entry, std::vector<Entry>& entries) {
  if (entries.size() >= kMaxKeys) {
    entry.where.Fail(std::format("a sweep may set at most {} keys", WithCommas(kMaxKeys)));
  }
  for (const Entry& earlier : entries) {
    if (earlier.key == entry.key) {
      entry.where.Fail(
          std::format("duplicate key '{}'; it is also at {}", entry.key, earlier.where.Text()));
    }
    if (InGrid(earlier) == InGrid(entry) &&
        Overlap(WithoutGrid(earlier.key), WithoutGrid(entry.key))) {
      entry.where.Fail(std::format("give {} or {} (at {}), not both", entry.key, earlier.key,
                                   earlier.where.Text()));
    }
  }
  entries.push_back(std::move(entry));
}

void Flatten(Entry entry, std::vector<Entry>& entries) {
  // The user chooses the names under options, so only the form tells a section from a value.
  const bool in_options = IsWithin(WithoutGrid(entry.key), "options");
  const bool is_option =
      in_options && !entry.value.is_map() && std::ranges::count(WithoutGrid(entry.key), '.') >= 2;
  if (is_option || IsValue(entry)) {
    AddOnce(std::move(entry), entries);
    return;
  }
  if (!in_options && !IsSection(entry.key)) FailUnknown(entry);
  // A section whose lines are all commented out is empty.
  if (!entry.value.is_map() && !entry.value.is_empty()) {
    FailExpected(entry.value, entry.key, "a map of keys and values",
                 in_options ? "options go under a variant's name, as in options.my_mixer.window"
                            : "its keys are " + Join(KeysAfter(entry.key + ".")));
  }
  for (Entry& inner : entry.value.entries) {
    inner.key = std::format("{}.{}", entry.key, inner.key);
    Flatten(std::move(inner), entries);
  }
}

// KEY=VALUE. The shell has taken its quotes off, so the value is plain text unless it starts as a
// list, a map or a quotation does.
Entry ReadOption(std::string_view option) {
  const Location where{std::make_shared<const std::string>("--set " + Escape(option))};
  const size_t equals = option.find('=');
  const std::string_view value = equals == option.npos ? "" : Trim(option.substr(equals + 1));
  if (value.empty()) where.Fail("expected KEY=VALUE, as in train.lr=1e-3");
  const bool is_yaml = value.find_first_of("[{\"'") == 0;
  return {.key = std::string(Trim(option.substr(0, equals))),
          .where = where,
          .value = is_yaml ? ParseYamlValue(value, where)
                           : Node{Node::Kind::kScalar, where, std::string(value)}};
}

void OverrideOne(std::string_view text, std::vector<Entry>& entries, Notes& notes) {
  const Entry option = ReadOption(text);
  if (option.key == "format") option.where.Fail("format is the file's own, and cannot be set");
  std::vector<Entry> added;
  Flatten(option, added);
  std::erase_if(entries, [&](const Entry& old) { return IsWithin(old.key, option.key); });
  for (Entry& entry : added) {
    std::erase_if(entries, [&](const Entry& old) {
      if (!Overlap(WithoutGrid(old.key), WithoutGrid(entry.key))) return false;
      if (InGrid(old) && !InGrid(entry)) {
        notes.Add(std::format("{} replaces the grid's axis {}", option.where.Text(),
                              WithoutGrid(old.key)));
      }
      return InGrid(old) || !InGrid(entry);
    });
    entries.push_back(std::move(entry));
  }
}

}  // namespace

std::vector<Entry> ReadAssignments(const std::filesystem::path& file) {
  Node root = ReadYamlFile(file);
  if (root.is_empty()) root.where.Fail("the file is empty; it needs variants, model and data");
  if (!root.is_map()) {
    FailExpected(root, "a sweep file", "a map of keys and values, as in 'variants: [mlp]'");
  }
  RequireFirstFormat(root);
  std::vector<Entry> entries;
  for (Entry& entry : root.entries) Flatten(std::move(entry), entries);
  std::erase_if(entries, [](const Entry& entry) { return entry.key == "format"; });
  return entries;
}

void Override(const std::vector<std::string>& overrides, std::vector<Entry>& entries,
              Notes& notes) {
  for (const std::string& option : overrides) OverrideOne(option, entries, notes);
}

}  // namespace ablate::sweep
