#include "client/sweep/assignments.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>

#include "client/sweep/eval_section.h"
#include "client/sweep/file_keys.h"
#include "client/sweep/ladder.h"
#include "client/sweep/scope.h"
#include "client/sweep/search_section.h"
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

// Whether a key or a section of this name may stand in the scope.
bool Takes(std::string_view scope, std::string_view name) {
  if (scope.empty() || IsWithin(name, "options")) return true;
  if (scope == kGridScope || scope.starts_with(kLadderScope))
    return InSettings(std::string(name) + ".");
  return IsWithin(name, "model") || IsWithin(name, "train");
}

const FileKey* KeyAt(std::string_view key) {
  const auto [scope, name] = SplitScope(key);
  return scope != kArmsScope && Takes(scope, name) ? FindKey(name) : nullptr;
}

bool IsSection(std::string_view key) {
  return key == "seeds" || (KeyAt(key) && KeyAt(key)->range.kind == Range::Kind::kSection);
}

bool IsValue(const Entry& entry) {
  if (entry.key == "seeds") return entry.value.entries.empty();
  const ScopedKey key = SplitScope(entry.key);
  return (key.in_arm() && IsLayoutKey(key.name)) || (KeyAt(entry.key) && !IsSection(entry.key));
}

// What may be written in a section such as "train.", or with "" in the scope itself.
std::vector<std::string> KeysIn(std::string_view scope, std::string_view section) {
  std::vector<std::string> keys;
  if (section.empty() && scope.starts_with(kArmsScope)) keys = {"variant", "placement", "pattern"};
  for (const FileKey& key : FileKeys()) {
    const bool has_dot = key.name.find('.') != key.name.npos;
    if (!section.empty() ? key.name.starts_with(section)
        : scope.empty()  ? !has_dot
                         : has_dot && Takes(scope, key.name)) {
      keys.emplace_back(key.name.substr(section.size()));
    }
  }
  if (section.empty() && scope == kTuneScope) keys.emplace_back("seeds");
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
                                                              {"tokens", "train.tokens"},
                                                              {"dtype", "train.precision"},
                                                              {"maxgradnorm", "train.clip"},
                                                              {"beta1", "train.betas"},
                                                              {"beta2", "train.betas"},
                                                              {"worldsize", "resources.ranks"},
                                                              {"gpus", "resources.ranks"},
                                                              {"variant", "variants"},
                                                              {"seed", "seeds"}};
  const std::string folded = Fold(name);
  if (const auto found = synonyms.find(folded); found != synonyms.end()) return found->second;
  for (const FileKey& key : FileKeys()) {
    if (Fold(key.name.substr(key.name.rfind('.') + 1)) == folded) return std::string(key.name);
  }
  return std::nullopt;
}

// For a key that is right in another place.
void RefuseInScope(const ScopedKey& key, const Location& where) {
  const std::string_view section = key.name.substr(0, key.name.find('.'));
  if (key.scope.empty() || Takes(key.scope, section) || FindKey(section) == nullptr) return;
  const std::string_view scope = key.scope.substr(0, key.scope.find('.'));
  if (section == "data") {
    where.Fail(std::format(
        "{} takes no key of data, since losses on different text do not compare; put it under grid",
        key.in_arm() ? "an arm" : scope));
  }
  if (section == "eval") {
    where.Fail(std::format("eval is the same for every run, so it belongs at the top, not under {}",
                           scope));
  }
  if (key.in_arm() && Nearest(section, {"variant", "placement"})) return;
  where.Fail(std::format("{} belongs at the top of the file, not under {}", key.name, scope));
}

[[noreturn]] void FailUnknown(const Entry& entry, const ScopedKey& scoped) {
  RefuseInScope(scoped, entry.where);
  const std::string_view key = entry.key;
  const size_t dot = key.find('.', scoped.scope.size());
  const bool in_section = dot != key.npos && IsSection(key.substr(0, dot));
  const std::string_view section =
      scoped.name.substr(0, in_section ? scoped.name.find('.') + 1 : 0);
  const std::string_view name = scoped.name.substr(section.size());
  if (name.find_first_of(":=") != name.npos) {
    entry.where.Fail(
        std::format("unknown key {}; a colon and a space go before a value", Quote(name)));
  }
  if (entry.value.is_empty() && name.find_first_not_of("0123456789") == name.npos) {
    entry.where.Fail(
        std::format("unknown key {}; a comma ends a value, so write 1_000 or 0.5", Quote(name)));
  }
  const std::vector<std::string> choices = KeysIn(scoped.scope, section);
  // `context` under eval is a slip for `contexts`, though the model has that key.
  const bool prefers_near = section == kEvalPrefix || section == kSearchPrefix ||
                            (scoped.in_arm() && FindKey(name) != nullptr);
  std::optional<std::string> meant = prefers_near ? Nearest(name, choices) : std::nullopt;
  if (!meant) meant = KeyElsewhere(name);
  if (!meant) meant = Nearest(name, choices);
  if (!meant && name == key) meant = Nearest(name, KeysIn(kGridScope, ""));
  entry.where.Fail(UnknownName("key", key, meant, choices));
}

// Whether one scope can have only one of the two.
bool Exclude(std::string_view a, std::string_view b) {
  return Overlap(a, b) || (IsLayoutKey(a) && IsLayoutKey(b) && (a == "pattern" || b == "pattern"));
}

void AddOnce(Entry entry, std::vector<Entry>& entries) {
  if (entries.size() >= kMaxKeys) {
    entry.where.Fail(std::format("a sweep may set at most {} keys", WithCommas(kMaxKeys)));
  }
  const ScopedKey key = SplitScope(entry.key);
  for (const Entry& earlier : entries) {
    if (earlier.key == entry.key) {
      entry.where.Fail(
          std::format("duplicate key '{}'; it is also at {}", entry.key, earlier.where.Text()));
    }
    if (!earlier.key.starts_with(key.scope)) continue;
    if (const ScopedKey other = SplitScope(earlier.key);
        other.scope == key.scope && Exclude(other.name, key.name)) {
      entry.where.Fail(std::format("give {} or {} (at {}), not both", entry.key, earlier.key,
                                   earlier.where.Text()));
    }
  }
  entries.push_back(std::move(entry));
}

void Flatten(Entry entry, std::vector<Entry>& entries);

// In an option, an empty arm removes the file's.
void FlattenArm(Entry arm, std::vector<Entry>& entries) {
  if (arm.value.entries.empty() && (!arm.value.is_map() || arm.where.line > 0)) {
    FailExpected(arm.value, Escape(arm.key), "a map of what the arm changes",
                 "write arms.NAME: {variant: mlp, train.lr: 1e-3}, or arms.NAME.train.lr");
  }
  const std::string scope = arm.key + ".";
  for (Entry& inner : arm.value.entries) {
    inner.key = scope + inner.key;
    if (SplitScope(inner.key).scope != scope) {
      FailUnknown(inner, {scope, std::string_view(inner.key).substr(scope.size())});
    }
    Flatten(std::move(inner), entries);
  }
}

void FlattenRung(Entry rung, std::vector<Entry>& entries) {
  const std::string scope = rung.key + ".";
  if (SplitScope(scope).scope != scope) {
    rung.where.Fail(std::format(
        "unknown key {}; a key of the ladder has its rung's number, as in ladder.1.train.lr",
        Quote(rung.key)));
  }
  if (rung.value.entries.empty()) {
    FailExpected(rung.value, "a rung of the ladder", "a map of the keys that it sets",
                 "write {model.hidden: 64, train.tokens: 2M}");
  }
  for (Entry& inner : rung.value.entries) {
    inner.key = scope + inner.key;
    Flatten(std::move(inner), entries);
  }
}

void FlattenLadder(Node ladder, std::vector<Entry>& entries) {
  if (!ladder.is_list() && !ladder.is_empty()) {
    FailExpected(ladder, kLadderKey, "a list of rungs",
                 "write [{model.hidden: 64, train.tokens: 2M}, {model.hidden: 128, ...}, ...]");
  }
  size_t number = 0;
  for (Node& rung : ladder.items) {
    const Location where = rung.where;
    FlattenRung({std::format("{}{}", kLadderScope, ++number), where, std::move(rung)}, entries);
  }
}

void Flatten(Entry entry, std::vector<Entry>& entries) {
  const ScopedKey key = SplitScope(entry.key);
  if (entry.key == kLadderKey) {
    FlattenLadder(std::move(entry.value), entries);
    return;
  }
  if (entry.key.starts_with(kLadderScope) && !key.in_rung()) {
    FlattenRung(std::move(entry), entries);
    return;
  }
  if (key.scope == kArmsScope) {
    FlattenArm(std::move(entry), entries);
    return;
  }
  // The user chooses the names under options, so only the form tells a section from a value.
  const bool in_options = IsWithin(key.name, "options");
  const bool is_option =
      in_options && !entry.value.is_map() && std::ranges::count(key.name, '.') >= 2;
  if (is_option || IsValue(entry)) {
    AddOnce(std::move(entry), entries);
    return;
  }
  if (!in_options && !IsSection(entry.key)) FailUnknown(entry, key);
  const std::string prefix = entry.key + ".";
  // A section whose lines are all commented out is empty.
  if (!entry.value.is_map() && !entry.value.is_empty()) {
    const ScopedKey inside = SplitScope(prefix);
    FailExpected(entry.value, Escape(entry.key), "a map of keys and values",
                 in_options ? "options go under a variant's name, as in options.my_mixer.window"
                 : prefix == kArmsScope
                     ? "each arm has a name, as in {nope: {model.positions: none}}"
                     : "its keys are " + Join(KeysIn(inside.scope, inside.name)));
  }
  for (Entry& inner : entry.value.entries) {
    inner.key = prefix + inner.key;
    Flatten(std::move(inner), entries);
  }
}

// KEY=VALUE. The shell has taken its quotes off, so the value is plain text unless it starts as a
// list, a map or a quotation does.
Entry ReadOverride(std::string_view option) {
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
  const Entry option = ReadOverride(text);
  if (option.key == "format") option.where.Fail("format is the file's own, and cannot be set");
  std::vector<Entry> added;
  Flatten(option, added);
  const bool is_arm = SplitScope(option.key).scope == kArmsScope;
  std::erase_if(entries, [&](const Entry& old) {
    return is_arm ? SplitScope(old.key).scope == option.key + "." : IsWithin(old.key, option.key);
  });
  for (Entry& entry : added) {
    const ScopedKey key = SplitScope(entry.key);
    bool ends_tuning = false;
    std::erase_if(entries, [&](const Entry& earlier) {
      const ScopedKey old = SplitScope(earlier.key);
      if (!Exclude(old.name, key.name)) return false;
      if (!key.scope.empty() || old.scope.empty() || old.in_arm()) return old.scope == key.scope;
      ends_tuning |= old.scope == kTuneScope;
      notes.Add(std::format("{} replaces the {} {}", option.where.Text(),
                            old.scope == kGridScope ? "grid's axis"
                            : old.in_rung()         ? "ladder's"
                                                    : "tuning of",
                            old.name));
      return true;
    });
    if (ends_tuning)
      std::erase_if(entries, [](const Entry& old) { return IsWithin(old.key, "tune"); });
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
