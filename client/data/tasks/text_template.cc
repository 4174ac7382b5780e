#include "client/data/tasks/text_template.h"

#include <algorithm>
#include <cctype>
#include <format>

#include "client/data/tasks/python_text.h"
#include "common/base/text/spelling.h"

namespace ablate::tasks {
namespace {

constexpr size_t kNone = std::string_view::npos;

Field FieldNamed(std::string_view name, const Node& node) {
  name = Strip(name);
  if (name.empty() || name.find_first_of("{}()|'\"+") != kNone) {
    node.where.Fail(
        std::format("{} is not a field's name, such as question or choices.text; a template has no "
                    "filters or expressions",
                    Quote(name)));
  }
  return {Replace(Replace(name, "[", "."), "]", ""), node.where.Text()};
}

// What was meant as a field or a statement would otherwise be scored as text.
void CheckLiteral(std::string_view literal, const Node& node) {
  if (literal.find("{%") != kNone) node.where.Fail("a template has no {% statements %}");
  const auto in_name = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; };
  for (size_t open = literal.find('{'); open != kNone; open = literal.find('{')) {
    literal.remove_prefix(open + 1);
    const size_t close = literal.find('}');
    const std::string_view name = Strip(literal.substr(0, close));
    if (close != kNone && !name.empty() && std::ranges::all_of(name, in_name)) {
      node.where.Fail(std::format("a field takes two pairs of braces; write {{{{{}}}}}", name));
    }
  }
}

}  // namespace

Field ParseField(const Node& node, std::string_view key) {
  if (!node.is_scalar()) FailExpected(node, key, "a field's name");
  std::string_view name = Strip(node.text);
  if (name.starts_with("{{") && name.ends_with("}}")) name = name.substr(2, name.size() - 4);
  return FieldNamed(name, node);
}

TextTemplate::TextTemplate(const Node& node, std::string_view key) {
  if (!node.is_scalar()) FailExpected(node, key, "text", "put it in double quotes");
  std::string_view text = node.text;
  while (true) {
    const size_t open = text.find("{{");
    literals_.emplace_back(text.substr(0, open));
    CheckLiteral(literals_.back(), node);
    if (open == kNone) break;
    const size_t close = text.find("}}", open);
    if (close == kNone) node.where.Fail(std::format("{} lacks its }}}}", Quote(text.substr(open))));
    fields_.push_back(FieldNamed(text.substr(open + 2, close - open - 2), node));
    text.remove_prefix(close + 2);
  }
}

std::string TextTemplate::Fill(const Row& row) const {
  std::string text = literals_.front();
  for (size_t i = 0; i < fields_.size(); ++i) text += row.Text(fields_[i]) + literals_[i + 1];
  return text;
}

}  // namespace ablate::tasks
