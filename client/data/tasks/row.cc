#include "client/data/tasks/row.h"

#include <algorithm>
#include <format>
#include <optional>

#include "client/data/tasks/python_text.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/base/text/spelling.h"

namespace ablate::tasks {
namespace {

using Names = std::vector<std::string>;

[[noreturn]] void Fail(const Field& field, const std::string& cause) {
  throw BadInput(field.named_at.empty() ? cause
                                        : std::format("{} (see {})", cause, field.named_at));
}

// Also from "2.0", which is how pandas writes a whole number in a column with gaps.
std::optional<int64_t> WholeNumber(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  return ParseNumber<int64_t>(text);
}

std::string Listed(Names names) {
  std::ranges::transform(names, names.begin(), Escape);
  return Join(names);
}

[[noreturn]] void FailMissing(const Field& field, const Json& parent, const std::string& name) {
  std::string cause = "the row has no field " + Quote(field.path);
  if (!parent.is_object() || parent.empty()) Fail(field, cause);
  Names names;
  for (const auto& item : parent.items()) names.push_back(item.key());
  if (const auto nearest = Nearest(name, names)) {
    Fail(field, std::format("{}; did you mean {}?", cause, Quote(*nearest)));
  }
  Fail(field, std::format("{}; there are {}", cause, Listed(names)));
}

Json Descend(const Json& value, const std::string& path, const Field& field) {
  if (value.contains(path)) return value[path];
  const size_t dot = path.find('.');
  const std::string name = path.substr(0, dot);
  const auto rest_of = [&](const Json& child) -> Json {
    return dot == std::string::npos ? child : Descend(child, path.substr(dot + 1), field);
  };
  if (value.contains(name)) return rest_of(value[name]);
  if (!value.is_array()) FailMissing(field, value, name);
  if (const auto index = WholeNumber(name)) {
    if (*index < 0 || *index >= std::ssize(value)) FailMissing(field, value, name);
    return rest_of(value[*index]);
  }
  Json each = Json::array();
  for (const Json& item : value) each.push_back(Descend(item, path, field));
  return each;
}

std::string TextOf(const Json& value, const Field& field) {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_number()) return DumpJson(value);
  Fail(field, std::format("the field {} has {} where text is needed", Quote(field.path),
                          Escape(DumpJson(value))));
}

std::string Lower(std::string_view text) { return LowerCase(std::string(Strip(text))); }

// An exact match, or else the only one but for case, white space and a number's spelling. An empty
// label is a withheld one, even beside an empty choice.
std::optional<int64_t> IndexOf(const std::string& label, const Names& names) {
  if (Strip(label).empty()) return std::nullopt;
  if (const auto found = std::ranges::find(names, label); found != names.end()) {
    return found - names.begin();
  }
  const auto number = WholeNumber(Strip(label));
  const auto alike = [&](const std::string& name) {
    return Lower(name) == Lower(label) || (number && number == WholeNumber(Strip(name)));
  };
  if (std::ranges::count_if(names, alike) != 1) return std::nullopt;
  return std::ranges::find_if(names, alike) - names.begin();
}

[[noreturn]] void FailLabel(const Field& field, const std::string& label,
                            const std::string& expected) {
  const bool withheld = label.empty() || label == "-1";
  Fail(field,
       std::format("the field {} is {}, but must be {}{}", Quote(field.path), Quote(label),
                   expected, withheld ? "; if this split withholds its labels, use another" : ""));
}

}  // namespace

Json Row::Find(const Field& field) const { return Descend(fields_, field.path, field); }

std::string Row::Text(const Field& field) const { return TextOf(Find(field), field); }

std::vector<std::string> Row::Texts(const Field& field) const {
  const Json list = Find(field);
  if (!list.is_array() || list.empty()) {
    Fail(field, std::format("the field {} must be a list with items, not {}", Quote(field.path),
                            Escape(DumpJson(list))));
  }
  Names texts;
  for (const Json& item : list) texts.push_back(TextOf(item, field));
  return texts;
}

int64_t Row::LabelAmong(const Field& field, const Names& labels) const {
  const std::string label = Text(field);
  if (const auto index = IndexOf(label, labels)) return *index;
  FailLabel(field, label, "one of " + Listed(labels));
}

int64_t Row::Position(const Field& field, const Names& names) const {
  const std::string label = Text(field);
  const auto number = WholeNumber(Strip(label));
  const auto named = IndexOf(label, names);
  if (number && named && *named != *number && !field.named_at.empty() && Find(field).is_string()) {
    Fail(field, std::format("the field {} is {}, both a position and another choice's text; set "
                            "`labels` to the choices, or to [0, 1, ...]",
                            Quote(field.path), Quote(label)));
  }
  const auto position = number ? number : named;
  if (position && *position >= 0 && *position < std::ssize(names)) return *position;
  FailLabel(field, label,
            std::format("the gold choice's position, from 0 to {}{}", names.size() - 1,
                        field.named_at.empty() ? "" : ", unless the template lists its `labels`"));
}

}  // namespace ablate::tasks
