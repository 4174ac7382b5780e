#include "client/sweep/sweep_text.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "client/sweep/ladder.h"
#include "client/sweep/scope.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

// Returns whether anything is left of the node.
bool DropLeftOut(Node& node, const Notes& notes) {
  if (notes.IsLeftOut(node.where)) return false;
  if (node.items.empty() && node.entries.empty()) return true;
  for (Node& item : std::exchange(node.items, {})) {
    if (DropLeftOut(item, notes)) node.items.push_back(std::move(item));
  }
  for (Entry& entry : std::exchange(node.entries, {})) {
    if (DropLeftOut(entry.value, notes)) node.entries.push_back(std::move(entry));
  }
  return !node.items.empty() || !node.entries.empty();
}

// `--set seeds.max=9` makes the file's count the least number of seeds.
void MergeSeeds(std::vector<Entry>& entries) {
  const auto count = std::ranges::find(entries, "seeds", &Entry::key);
  const auto is_rule = [](const Entry& entry) { return entry.key.starts_with("seeds."); };
  if (count == entries.end() || std::ranges::none_of(entries, is_rule)) return;
  if (std::ranges::count(entries, "seeds.min", &Entry::key) > 0) {
    entries.erase(count);
  } else {
    count->key = "seeds.min";
  }
}

// Makes the ladder a list again, from keys such as ladder.1.model.hidden.
void GatherRungs(std::vector<Entry>& entries) {
  std::map<size_t, std::vector<Entry>> rungs;
  for (Entry& entry : std::exchange(entries, {})) {
    if (const ScopedKey key = SplitScope(entry.key); key.in_rung()) {
      rungs[key.rung()].push_back({std::string(key.name), entry.where, std::move(entry.value)});
    } else {
      entries.push_back(std::move(entry));
    }
  }
  Node ladder{.kind = Node::Kind::kList};
  for (auto& [number, keys] : rungs) {
    ladder.items.push_back({.kind = Node::Kind::kMap, .entries = std::move(keys)});
  }
  if (!rungs.empty()) entries.push_back({std::string(kLadderKey), {}, std::move(ladder)});
}

// The keys of the maps that an entry is written in, and then its own.
std::vector<std::string> KeysDownTo(const std::string& key) {
  if (const ScopedKey scoped = SplitScope(key); scoped.in_arm()) {
    return {"arms", std::string(scoped.arm()), std::string(scoped.name)};
  }
  const size_t dot = key.find('.');
  if (dot == std::string::npos) return {key};
  return {key.substr(0, dot), key.substr(dot + 1)};
}

class SweepTextWriter {
 public:
  explicit SweepTextWriter(const PathFinder& paths) : paths_(paths) {}

  struct Line {
    std::vector<std::string> keys;
    const Entry* entry;
  };

  // Within each map the order stays, since that of arms and axes is the order of the runs.
  void WriteMap(std::vector<Line> lines, size_t depth) {
    while (!lines.empty()) {
      const std::string key = lines.front().keys[depth];
      const auto rest = std::ranges::stable_partition(
          lines, [&](const Line& line) { return line.keys[depth] == key; });
      std::vector<Line> inside(lines.begin(), rest.begin());
      lines.erase(lines.begin(), rest.begin());
      text_.yaml += std::string(2 * depth, ' ') + YamlScalar(key) + ":";
      if (inside.front().keys.size() > depth + 1) {
        text_.yaml += '\n';
        WriteMap(std::move(inside), depth + 1);
        continue;
      }
      text_.yaml += ' ';
      WriteValue(inside.front().entry->value, inside.front().entry->key);
      text_.yaml += '\n';
    }
  }

  SweepText Take() { return std::move(text_); }

 private:
  void WriteValue(const Node& node, const std::string& key) {
    if (node.is_empty()) {
      text_.yaml += "null";
    } else if (node.is_list()) {
      WriteList(node.items, key);
    } else if (node.is_map()) {
      text_.yaml += '{';
      for (const Entry& entry : node.entries) {
        text_.yaml += (&entry == &node.entries.front() ? "" : ", ") + YamlScalar(entry.key) + ": ";
        WriteValue(entry.value, key + "." + entry.key);
      }
      text_.yaml += '}';
    } else {
      WriteScalar(node, key);
    }
  }

  void WriteList(const std::vector<Node>& items, const std::string& key) {
    // Planning drops a repeated value unread, so only the first is known as a path.
    std::map<std::pair<std::string_view, bool>, const Node*> first;
    text_.yaml += '[';
    for (const Node& item : items) {
      if (&item != &items.front()) text_.yaml += ", ";
      WriteValue(item.is_scalar()
                     ? *first.try_emplace({item.text, item.quoted}, &item).first->second
                     : item,
                 key);
    }
    text_.yaml += ']';
  }

  void WriteScalar(const Node& node, const std::string& key) {
    const std::vector<FoundPath> found = paths_.FoundAt(node.where);
    const auto is_whole = [&](const FoundPath& path) {
      return Trim(path.typed) == Trim(node.text);
    };
    const auto path = std::ranges::find_if(found, is_whole);
    if (path == found.end() && !found.empty() && node.text.find(',') != std::string::npos) {
      WriteList(ReadNames(node, key), key);
      return;
    }
    const size_t begin = text_.yaml.size();
    // Only an option can be null, and only there do quotes change a value's type.
    const bool is_null = !node.quoted && (node.text == "null" || node.text == "~") &&
                         key.find("options.") != key.npos;
    text_.yaml += is_null ? node.text : node.quoted ? DumpJson(node.text) : YamlScalar(node.text);
    if (path != found.end()) text_.paths.push_back({*path, {begin, text_.yaml.size(), ""}});
    if (key == "against") NoteGridValue(node.text, begin);
  }

  // `against` is written last, after the axis that has its value.
  void NoteGridValue(const std::string& against, size_t begin) {
    const size_t equals = against.find('=');
    if (equals == std::string::npos || against.starts_with("options.")) return;
    const auto is_meant = [&](const SweepText::Path& path) {
      return path.found.typed == Trim(std::string_view(against).substr(equals + 1));
    };
    const auto path = std::ranges::find_if(text_.paths, is_meant);
    if (path == text_.paths.end()) return;
    text_.paths.push_back({path->found, {begin, text_.yaml.size(), against.substr(0, equals + 1)}});
  }

  const PathFinder& paths_;
  SweepText text_;
};

}  // namespace

SweepText WriteSweepText(const std::string& name, std::vector<Entry> entries,
                         const PathFinder& paths, const Notes& notes) {
  std::vector<Entry> kept = {{"name", {}, {Node::Kind::kScalar, {}, name}}};
  for (Entry& entry : entries) {
    if (entry.key != "name" && DropLeftOut(entry.value, notes)) kept.push_back(std::move(entry));
  }
  MergeSeeds(kept);
  GatherRungs(kept);
  std::ranges::stable_partition(kept, [](const Entry& entry) { return entry.key != "against"; });
  std::vector<SweepTextWriter::Line> lines;
  lines.reserve(kept.size());
  for (const Entry& entry : kept) lines.push_back({KeysDownTo(entry.key), &entry});
  SweepTextWriter writer(paths);
  writer.WriteMap(std::move(lines), 0);
  return writer.Take();
}

std::string YamlScalar(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_./+-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  const bool needs_quotes = text.empty() || text == "-" || LowerCase(std::string(text)) == "null" ||
                            !std::ranges::all_of(text, is_plain);
  return needs_quotes ? DumpJson(std::string(text)) : std::string(text);
}

}  // namespace ablate::sweep
