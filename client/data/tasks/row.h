#pragma once

#include <cstddef>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace ablate::tasks {

struct Field {
  // A name, or names and positions joined by dots. A name in a list is taken from each of its
  // items.
  std::string path;
  std::string named_at;  // "FILE:LINE" of the template that asks for it, if one does.
};

// A row of a task's file. Each function throws BadInput, without the row's place, for a field that
// is missing or of the wrong kind.
class Row {
 public:
  explicit Row(const nlohmann::json& fields) : fields_(fields) {}

  // A number or a truth value counts as the text that Python prints for it.
  std::string Text(const Field& field) const;
  std::vector<std::string> Texts(const Field& field) const;

  // The field's position among `labels`, which is the gold choice's.
  int64_t LabelAmong(const Field& field, const std::vector<std::string>& labels) const;

  // The same where the field is a position from 0, or else one of `names`.
  int64_t Position(const Field& field, const std::vector<std::string>& names) const;

 private:
  nlohmann::json Find(const Field& field) const;

  const nlohmann::json& fields_;
};

}  // namespace ablate::tasks
