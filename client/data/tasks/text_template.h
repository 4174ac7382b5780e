#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/data/tasks/row.h"
#include "common/base/yaml/node.h"

// Both throw BadInput with the node's place, and name it as the value of `key`.
namespace ablate::tasks {

// A field's name, bare or as {{name}}.
Field ParseField(const Node& node, std::string_view key);

// Text in which each {{name}} stands for that field of a row.
class TextTemplate {
 public:
  TextTemplate(const Node& node, std::string_view key);

  bool has_fields() const { return !fields_.empty(); }
  std::string Fill(const Row& row) const;

 private:
  std::vector<std::string> literals_;  // One before each field, and one after the last.
  std::vector<Field> fields_;
};

}  // namespace ablate::tasks
