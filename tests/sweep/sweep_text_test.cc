#include "client/sweep/sweep_text.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/strings.h"
#include "common/base/yaml/values.h"
#include "common/base/yaml/yaml.h"

namespace ablate::test {
namespace {

// Of pieces that mean something to YAML.
std::string AwkwardText(std::mt19937& random) {
  static const std::vector<std::string> pieces = {
      "a", "8",  "1e-3", "null", "NULL", "~", "true", "-", "---", "...", " ", ": ", " #", ",", "[",
      "}", "\"", "'",    "\\",   "<<",   "*", "&x",   "!", "%",   "| ",  "é", "😀", "/",  "?"};
  std::string text;
  for (size_t count = 1 + random() % 3; count > 0; --count)
    text += pieces[random() % pieces.size()];
  return text;
}

Node AwkwardValue(std::mt19937& random, int depth) {
  const auto kind = random() % (depth == 0 ? 2 : 4);
  if (kind == 0) return {};
  if (kind == 1) {
    const std::string text = AwkwardText(random);
    const bool quoted = random() % 2 == 0 || Trim(text) != text;
    return {.kind = Node::Kind::kScalar, .text = text, .quoted = quoted};
  }
  Node node{.kind = kind == 2 ? Node::Kind::kList : Node::Kind::kMap};
  for (size_t count = random() % 4; count > 0; --count) {
    Node inner = AwkwardValue(random, depth - 1);
    if (node.is_list()) {
      node.items.push_back(inner);
    } else if (node.entries.empty()) {
      node.entries.push_back({AwkwardText(random), {}, inner});
    }
  }
  return node;
}

void PlaceAt(const Location& where, Node& node) {
  node.where = where;
  for (Node& item : node.items) PlaceAt(where, item);
  for (Entry& entry : node.entries) PlaceAt(where, entry.value);
}

TEST(SweepText, AnyNameAndAnyOptionReadBackAsTheyWere) {
  const Location where{std::make_shared<const std::string>("test"), 1};
  const sweep::Notes notes([](std::string_view) {});
  std::mt19937 random(1);
  int compared = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string name = AwkwardText(random);
    Node value = AwkwardValue(random, 2);
    PlaceAt(where, value);
    Json expected;
    try {
      expected = ReadAnyValue(value, "option");
    } catch (const BadInput&) {
      continue;  // No sweep has such an option.
    }
    const std::string yaml =
        sweep::WriteSweepText(name, {{"options.mine.x", where, value}}, sweep::PathFinder(), notes)
            .yaml;
    const Node root = ParseYamlValue(yaml, where);
    ASSERT_EQ(root.entries.at(0).value.text, name) << yaml;
    ASSERT_EQ(ReadAnyValue(root.entries.at(1).value.entries.at(0).value, "option"), expected)
        << yaml;
    ++compared;
  }
  EXPECT_GT(compared, 2000);
}

}  // namespace
}  // namespace ablate::test
