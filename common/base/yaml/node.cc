#include "common/base/yaml/node.h"

#include <format>

#include "common/base/text/spelling.h"

namespace ablate {

std::string Location::Text() const {
  return line > 0 ? std::format("{}:{}", *origin, line) : *origin;
}

void Location::Fail(std::string_view cause) const {
  throw BadInput(std::format("{}: {}", Text(), cause));
}

void FailExpected(const Node& node, std::string_view subject, std::string_view expected,
                  std::string_view remedy) {
  std::string found = "an empty value";
  if (node.is_scalar()) found = Quote(node.text);
  if (node.is_list()) found = node.items.empty() ? "an empty list" : "this list";
  if (node.is_map()) found = node.entries.empty() ? "an empty map" : "this map";
  node.where.Fail(std::format("{} must be {}, not {}{}{}", subject, expected, found,
                              remedy.empty() ? "" : "; ", remedy));
}

void RequireFirstFormat(const Node& root) {
  for (const Entry& entry : root.entries) {
    if (entry.key == "format" && !entry.value.is_empty() && entry.value.text != "1") {
      FailExpected(entry.value, entry.key, "1", "a newer format needs a newer ablate");
    }
  }
}

}  // namespace ablate
