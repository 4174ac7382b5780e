#include "common/base/yaml/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <format>
#include <map>
#include <optional>
#include <ranges>
#include <sstream>
#include <utility>

#include "common/base/text/spelling.h"
#include "common/base/text/text_stream.h"

namespace ablate {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr size_t kMaxDepth = 16;
// What all aliases together may stand for, as Weight counts it.
constexpr size_t kMaxAliasWeight = 100'000;

// One for each value and for each byte of text.
size_t Weight(const Node& node) {
  size_t weight = 1 + node.text.size();
  for (const Node& item : node.items) weight += Weight(item);
  for (const Entry& entry : node.entries) weight += entry.key.size() + Weight(entry.value);
  return weight;
}

size_t Depth(const Node& node) {
  size_t inner = 0;
  for (const Node& item : node.items) inner = std::max(inner, Depth(item));
  for (const Entry& entry : node.entries) inner = std::max(inner, Depth(entry.value));
  return node.is_list() || node.is_map() ? inner + 1 : 0;
}

// A key that comes again keeps its first place and takes its last value.
std::vector<Entry> WithOverrides(std::vector<Entry> entries) {
  std::vector<Entry> result;
  std::map<std::string, size_t> places;
  for (Entry& entry : entries) {
    const auto [place, is_new] = places.emplace(entry.key, result.size());
    if (is_new) result.emplace_back();
    result[place->second] = std::move(entry);
  }
  return result;
}

// Appends what the value of a merge key gives. In a list, the first map is the one that wins.
void AppendMerged(Node value, std::vector<Entry>& merged) {
  std::vector<Node> maps = value.is_list() ? std::move(value.items) : std::vector{std::move(value)};
  for (Node& map : std::views::reverse(maps)) {
    if (!map.is_map()) FailExpected(map, "what << merges", "a map or a list of maps");
    for (Entry& entry : map.entries) merged.push_back(std::move(entry));
  }
}

// Builds Nodes from the parser's events. yaml-cpp's own tree would accept repeated keys, and
// would have no bound on what its aliases expand to.
class TreeBuilder final : public YAML::EventHandler {
 public:
  // With a line in `start`, nodes get their own lines.
  explicit TreeBuilder(const Location& start) : start_(start), root_{.where = start} {}

  Location At(const YAML::Mark& mark) const {
    return {start_.origin, start_.line > 0 ? std::max(mark.line, 0) + 1 : 0, mark.pos};
  }
  // Where the innermost list or map that is still open began.
  const Location& Innermost() const { return open_.empty() ? start_ : open_.back().node.where; }
  Node TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma or bracket, the parser yields empty documents for ever.
    if (mark.pos == document_start_) At(mark).Fail("not valid YAML: unexpected punctuation");
    document_start_ = mark.pos;
    anchored_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add({.where = At(mark)}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    CheckTag(mark, tag);
    const bool quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    Add({.kind = Node::Kind::kScalar, .where = At(mark), .text = value, .quoted = quoted}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) At(mark).Fail("this alias is inside the value that it names");
    alias_weight_ += Weight(found->second);
    if (alias_weight_ > kMaxAliasWeight) {
      At(mark).Fail(std::format("aliases expand past the limit of {} values and characters",
                                WithCommas(kMaxAliasWeight)));
    }
    CheckDepth(mark, Depth(found->second));
    Node copy = found->second;
    copy.where = At(mark);
    Add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Node::Kind::kList, mark, tag, anchor);
  }
  void OnSequenceEnd() override { Close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Node::Kind::kMap, mark, tag, anchor);
  }
  void OnMapEnd() override { Close(); }

 private:
  struct OpenNode {
    Node node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool awaits_value = false;  // For the last entry of a map.
    bool last_key_merges = false;
    std::vector<Entry> merged;  // What its merge keys gave, which its own entries override.
    std::map<std::string, int> key_lines;
  };

  void CheckTag(const YAML::Mark& mark, const std::string& tag) const {
    const bool untagged = tag.empty() || tag == "?" || tag == "!";
    if (!untagged && !tag.starts_with("tag:yaml.org,2002:")) {
      At(mark).Fail(std::format(
          "the tag {} is not supported; put text that starts with ! in quotes", Quote(tag)));
    }
  }

  void CheckDepth(const YAML::Mark& mark, size_t added) const {
    if (open_.size() + added > kMaxDepth) {
      At(mark).Fail(std::format("lists and maps are nested past the limit of {}", kMaxDepth));
    }
  }

  void Open(Node::Kind kind, const YAML::Mark& mark, const std::string& tag,
            YAML::anchor_t anchor) {
    CheckTag(mark, tag);
    CheckDepth(mark, 1);
    open_.push_back({.node = {.kind = kind, .where = At(mark)}, .anchor = anchor});
  }

  void Close() {
    OpenNode closed = std::move(open_.back());
    open_.pop_back();
    if (!closed.merged.empty()) {
      for (Entry& entry : closed.node.entries) closed.merged.push_back(std::move(entry));
      closed.node.entries = WithOverrides(std::move(closed.merged));
    }
    Add(std::move(closed.node), closed.anchor);
  }

  void Add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = node;
    if (open_.empty()) {
      SetRoot(std::move(node));
    } else if (open_.back().node.is_list()) {
      open_.back().node.items.push_back(std::move(node));
    } else {
      AddToMap(open_.back(), std::move(node));
    }
  }

  void SetRoot(Node node) {
    if (node.is_empty()) return;
    if (!root_.is_empty()) {
      node.where.Fail(
          "a second YAML document starts here; remove the --- before it, or indent the lines above "
          "alike");
    }
    root_ = std::move(node);
  }

  static void AddToMap(OpenNode& map, Node node) {
    if (map.awaits_value) {
      Entry& entry = map.node.entries.back();
      // The parser places a missing value at whatever comes next.
      if (node.is_empty()) node.where = entry.where;
      entry.value = std::move(node);
      if (map.last_key_merges) {
        AppendMerged(std::move(entry.value), map.merged);
        map.node.entries.pop_back();
      }
    } else {
      if (!node.is_scalar()) FailExpected(node, "a key", "a name");
      const auto [first, is_new] = map.key_lines.emplace(node.text, node.where.line);
      map.last_key_merges = node.text == "<<" && !node.quoted;
      if (!is_new && !map.last_key_merges) {
        node.where.Fail(std::format(
            "duplicate key {}{}", Quote(node.text),
            first->second > 0 ? std::format("; it is also on line {}", first->second) : ""));
      }
      map.node.entries.push_back({.key = std::move(node.text), .where = node.where});
    }
    map.awaits_value = !map.awaits_value;
  }

  Location start_;
  Node root_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Node> anchored_;
  size_t alias_weight_ = 0;
  std::optional<int> document_start_;
};

// The parser's own words, or better ones for the mistakes that people make most.
std::string CauseOf(const YAML::Exception& error, std::string_view text) {
  const std::string_view cause = error.msg;
  if (cause == YAML::ErrorMsg::EOF_IN_SCALAR) return "a quotation mark is never closed";
  if (cause.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR)) {
    return "this alias has no anchor; put text that starts with * in quotes";
  }
  const size_t line_start = std::max(error.mark.pos - error.mark.column, 0);
  const std::string_view line = text.substr(std::min(line_start, text.size()));
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "this line is indented with a tab; use spaces";
  }
  if (cause == YAML::ErrorMsg::MAP_VALUE) {
    return "a colon is out of place; check the indentation and that the line before is "
           "'key: value', and put text that has ': ' in quotes";
  }
  if (cause == YAML::ErrorMsg::UNKNOWN_TOKEN && error.mark.pos < std::ssize(text)) {
    return std::format("nothing can start with {}; remove it, or put the text in quotes",
                       Quote(text.substr(std::max(error.mark.pos, 0), 1)));
  }
  if (cause == YAML::ErrorMsg::END_OF_MAP || cause == YAML::ErrorMsg::END_OF_SEQ) {
    return "this does not fit what comes before it; check the indentation and punctuation";
  }
  return Escape(cause);
}

// yaml-cpp takes some control characters for the end of the text.
void RefuseControlCharacters(std::string_view text, const Location& start) {
  const auto found =
      std::ranges::find_if(text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; });
  if (found == text.end()) return;
  Location where = start;
  if (where.line > 0) where.line += static_cast<int>(std::count(text.begin(), found, '\n'));
  where.Fail(std::format("the control character {} is not allowed; use plain text in UTF-8",
                         Quote({found, found + 1})));
}

Node Parse(std::string_view text, const Location& start) {
  RefuseControlCharacters(text, start);
  // After a last newline, yaml-cpp would overlook a quotation mark that is never closed.
  text = text.substr(0, text.find_last_not_of(" \t\n") + 1);
  std::istringstream stream{std::string(text)};
  TreeBuilder builder(start);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const bool in_list = error.msg == YAML::ErrorMsg::END_OF_SEQ_FLOW;
    if (in_list || error.msg == YAML::ErrorMsg::END_OF_MAP_FLOW) {
      builder.Innermost().Fail(
          std::format("not valid YAML: a {} is never closed, or a comma is missing inside it",
                      in_list ? '[' : '{'));
    }
    builder.At(error.mark).Fail("not valid YAML: " + CauseOf(error, text));
  }
  return builder.TakeRoot();
}

// In text pasted from a web page, no-break spaces indent lines and follow punctuation. Those that
// are inside a value or a quotation stay.
std::string WithPlainSpaces(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  std::string plain;
  bool after_quote = false;
  while (!text.empty()) {
    const bool separates =
        plain.empty() || std::string_view("\n :,-[{").find(plain.back()) != std::string_view::npos;
    const bool replace = text.starts_with(kNoBreakSpace) && separates && !after_quote;
    const char c = replace ? ' ' : text.front();
    after_quote = c != '\n' && (after_quote || c == '"' || c == '\'');
    plain += c;
    text.remove_prefix(replace ? kNoBreakSpace.size() : 1);
  }
  return plain;
}

}  // namespace

Node ReadYamlFile(const std::filesystem::path& file) {
  const auto origin = std::make_shared<const std::string>(file.string());
  std::error_code ignored;
  if (std::filesystem::is_directory(file, ignored)) {
    Location{origin}.Fail("this is a folder; name a sweep file");
  }
  TextStream stream(file);
  std::string text;
  while (stream.Read(text)) {
    if (text.size() > kMaxFileBytes) {
      Location{origin}.Fail("larger than the limit of 1 MiB for a sweep file");
    }
  }
  // The stream has taken the CR from each CRLF, and in YAML a lone one ends a line too.
  std::ranges::replace(text, '\r', '\n');
  return Parse(WithPlainSpaces(text), {origin, 1});
}

Node ParseYamlValue(std::string_view text, const Location& option) { return Parse(text, option); }

}  // namespace ablate
