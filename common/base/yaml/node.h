#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.h"

namespace ablate {

// Where the user wrote something: a line of the sweep file, or a --set option.
struct Location {
  std::shared_ptr<const std::string> origin;  // The file's name, or the option as it was typed.
  int line = 0;                               // From 1; 0 for an option or for the file as a whole.
  int offset = 0;                             // In the text. It tells the values of a line apart.

  bool operator==(const Location&) const = default;

  // "FILE:LINE", or the origin alone.
  std::string Text() const;
  // Throws BadInput: "FILE:LINE: cause".
  [[noreturn]] void Fail(std::string_view cause) const;

  // Returns action(), and puts this place before any BadInput that it throws.
  template <typename Action>
  auto Blame(const Action& action) const {
    try {
      return action();
    } catch (const BadInput& error) {
      Fail(error.what());
    }
  }
};

struct Entry;

// A YAML value with its aliases expanded. A scalar stays text until the key that it belongs to
// gives it a type, so `1e-3` is a rate under `lr` and `no` is a name under `name`.
struct Node {
  enum class Kind { kEmpty, kScalar, kList, kMap };

  Kind kind = Kind::kEmpty;
  Location where;
  std::string text;            // Of a scalar.
  std::vector<Node> items;     // Of a list.
  std::vector<Entry> entries;  // Of a map, as written. No key repeats.
  bool quoted = false;         // A scalar that is text whatever it looks like.

  bool is_empty() const { return kind == Kind::kEmpty; }
  bool is_scalar() const { return kind == Kind::kScalar; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_map() const { return kind == Kind::kMap; }
};

struct Entry {
  std::string key;
  Location where;  // Of the key.
  Node value;
};

// Throws BadInput: "SUBJECT must be EXPECTED, not " and what the node is, then the remedy if any.
[[noreturn]] void FailExpected(const Node& node, std::string_view subject,
                               std::string_view expected, std::string_view remedy = {});

// For the top of a user's file, whose key `format` is optional: throws BadInput unless it is 1.
void RequireFirstFormat(const Node& root);

}  // namespace ablate
