#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <format>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "common/base/error.h"
#include "common/base/json.h"

// Structs as JSON, read exactly. The JSON library's own conversions pass over unknown keys, and
// round or wrap numbers.
namespace ablate {

// A struct lists its fields once, in `static void Visit(auto& value, auto& field)`:
//   field(name, member)                    is always there;
//   field.Optional(name, member)           is always written, and may be absent when read;
//   field.Omitted(name, member, fallback)  is left out while it equals the struct's own default;
//   field.AnyObject(name, member)          holds an object's text, and is left out while empty.
template <typename Struct>
struct FieldsOf;

// For field.Omitted(name, member, {}).
template <typename Struct>
struct FieldsOf<std::optional<Struct>> {
  template <typename Optional>
  static void Visit(Optional& value, auto& field) {
    if constexpr (!std::is_const_v<Optional>) value.emplace();
    FieldsOf<Struct>::Visit(*value, field);
  }
};

template <typename Struct>
concept HasFields = requires { sizeof(FieldsOf<Struct>); };

class FieldWriter {
 public:
  template <typename Value>
  static Json ToJson(const Value& value) {
    if constexpr (HasFields<Value>) {
      FieldWriter writer;
      FieldsOf<Value>::Visit(value, writer);
      return std::move(writer.object_);
    } else {
      return value;
    }
  }

  void operator()(const char* name, const auto& value) { object_[name] = ToJson(value); }
  void Optional(const char* name, const auto& value) { (*this)(name, value); }
  template <typename Value>
  void Omitted(const char* name, const Value& value, const std::type_identity_t<Value>& fallback) {
    if (value != fallback) (*this)(name, value);
  }
  void AnyObject(const char* name, const std::string& text) {
    if (text != "{}") object_[name] = ParseJson(text, name);
  }

 private:
  Json object_ = Json::object();
};

class FieldReader {
 public:
  // Throws BadInput, which names `what` and the field, unless `value` then holds all of `json`.
  static void FromJson(const Json& json, std::string_view what, HasFields auto& value) {
    FieldReader(json, what, nullptr, "").Read(value);
  }

  void operator()(const char* name, auto& value) {
    if (!json_.contains(name)) Inner(json_, name).Fail("is missing");
    Optional(name, value);
  }
  void Optional(const char* name, auto& value) {
    if (const Json* found = Take(name)) Inner(*found, name).Read(value);
  }
  template <typename Value>
  void Omitted(const char* name, Value& value, const std::type_identity_t<Value>& /*fallback*/) {
    Optional(name, value);
  }
  void AnyObject(const char* name, std::string& text) {
    if (const Json* found = Take(name)) {
      Inner(*found, name).Expect(found->is_object(), "an object");
      text = DumpJson(*found);
    }
  }

 private:
  FieldReader(const Json& json, std::string_view what, const FieldReader* outer,
              std::string_view name)
      : json_(json), what_(what), outer_(outer), name_(name) {}

  FieldReader Inner(const Json& json, std::string_view name) const {
    return {json, what_, this, name};
  }

  const Json* Take(const char* name) {
    taken_.emplace_back(name);
    const auto found = json_.find(name);
    return found == json_.end() ? nullptr : &*found;
  }

  std::string Path() const {
    const std::string outer = outer_ == nullptr ? "" : outer_->Path();
    return std::format("{}{}{:.80}", outer, outer.empty() || name_.empty() ? "" : ".", name_);
  }

  [[noreturn]] void Fail(std::string_view fault) const {
    throw BadInput(std::format("the {} is malformed: {} {}", what_, Path(), fault));
  }

  void Expect(bool holds, std::string_view kind) const {
    if (!holds) Fail(std::format("has {:.80} in place of {}", DumpJson(json_), kind));
  }

  template <HasFields Struct>
  void Read(Struct& value) {
    Expect(json_.is_object(), "an object");
    FieldsOf<Struct>::Visit(value, *this);
    for (auto field = json_.begin(); field != json_.end(); ++field) {
      if (std::ranges::count(taken_, field.key()) > 0) continue;
      throw BadInput(std::format(
          "the {} has the field {}, which this ablate does not know; upgrade this one, or leave "
          "the field out",
          what_, Inner(*field, field.key()).Path()));
    }
  }

  void Read(bool& value) const {
    Expect(json_.is_boolean(), "true or false");
    value = json_.get<bool>();
  }

  void Read(double& value) const {
    Expect(json_.is_number(), "a number");
    value = json_.get<double>();
  }

  template <std::integral Integer>
  void Read(Integer& value) const {
    const auto set = [&](auto number) {
      Expect(std::in_range<Integer>(number), "a whole number within its range");
      value = static_cast<Integer>(number);
    };
    if (json_.is_number_unsigned()) {
      set(json_.get<uint64_t>());
    } else {
      // Some languages write 20 as 20.0. From 2^53 on, such a number may have been rounded.
      const auto is_whole = [](double x) { return std::trunc(x) == x && std::abs(x) < 0x1p53; };
      Expect(json_.is_number_integer() || (json_.is_number() && is_whole(json_.get<double>())),
             "a whole number");
      set(json_.get<int64_t>());
    }
  }

  void Read(std::string& value) const {
    Expect(json_.is_string(), "text");
    value = json_.get<std::string>();
  }

  void Read(std::filesystem::path& value) const {
    Expect(json_.is_string(), "a path");
    value = json_.get<std::string>();
  }

  template <typename Item>
  void Read(std::vector<Item>& items) const {
    Expect(json_.is_array(), "a list");
    for (const Json& item : json_) Inner(item, "").Read(items.emplace_back());
  }

  template <typename Item>
  void Read(std::map<std::string, Item>& items) const {
    Expect(json_.is_object(), "an object");
    for (auto item = json_.begin(); item != json_.end(); ++item) {
      Inner(*item, item.key()).Read(items[item.key()]);
    }
  }

  const Json& json_;
  std::string_view what_;
  const FieldReader* outer_;
  std::string_view name_;
  std::vector<std::string_view> taken_;
};

}  // namespace ablate
