#include "client/sweep/options.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <format>

#include "ablate/variant_options.h"
#include "ablate/variants.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

// They go into every run's spec and label.
constexpr int64_t kMaxOptionBytes = 8 << 10;

// What a Python variant's `config` has already.
constexpr auto kConfigFields = std::to_array<std::string_view>(
    {"hidden", "heads", "kv_heads", "head_dim", "context", "layer", "layers", "qk_norm",
     "rope_theta", "norm_epsilon", "model_positions", "model_qkv_bias", "options"});

std::string NameOfOption(std::string_view key) {
  return std::string(key.substr(key.rfind('.') + 1));
}

void CheckPythonOption(const std::string& name, const Location& where) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, is_plain)) {
    where.Fail(std::format(
        "an option's name is a letter and then letters, digits and underscores, unlike {}{}",
        Quote(name), name.find(':') == name.npos ? "" : "; a colon and a space go before a value"));
  }
  if (std::ranges::count(kConfigFields, name) > 0) {
    where.Fail(std::format("config.{} is ablate's own; give the option another name", name));
  }
}

void CheckDeclaredOption(const std::string& variant, const std::string& name, const Json& declared,
                         const Location& where) {
  if (declared.contains(name)) return;
  if (declared.empty()) where.Fail(std::format("{} takes no options", variant));
  std::vector<std::string> names;
  for (const auto& [each, fallback] : declared.items()) names.push_back(each);
  where.Fail(UnknownName("option of " + variant, name, Nearest(name, names), names));
}

// Of the default's type.
Json ReadDeclaredValue(const Node& node, std::string_view key, const Json& fallback) {
  if (fallback.is_boolean()) return ReadFlag(node, key);
  if (fallback.is_number_integer()) return ReadSize(node, key, INT32_MIN, INT32_MAX);
  if (fallback.is_number()) return ReadReal(node, key);
  if (fallback.is_string()) return ReadText(node, key);
  if (fallback.is_array() && !node.is_list()) FailExpected(node, key, "a list");
  return ReadAnyValue(node, key);
}

}  // namespace

std::string VariantOfOption(std::string_view key) {
  const size_t start = kOptionsPrefix.size();
  return std::string(key.substr(start, key.rfind('.') - start));
}

Setting ReadOption(std::string_view key, const Node& node, const VariantChoice& variant,
                   const Json& declared) {
  const std::string name = NameOfOption(key);
  if (variant.is_python()) {
    CheckPythonOption(name, node.where);
    return {std::string(key), ReadAnyValue(node, key), node.where};
  }
  CheckDeclaredOption(variant.name, name, declared, node.where);
  return {std::string(key), ReadDeclaredValue(node, key, declared.at(name)), node.where};
}

Setting ReadOption(std::string_view key, const Node& node, const VariantChoice& variant) {
  if (const std::optional<int64_t> most = LargestSize(key, variant))
    return {std::string(key), ReadSize(node, key, 1, *most), node.where};
  return ReadOption(key, node, variant, DeclaredOptions(variant.mixer()));
}

std::optional<int64_t> LargestSize(std::string_view key, const VariantChoice& variant) {
  const auto& sizes = VariantNamed(variant.mixer()).sizes;
  const auto found = sizes.find(NameOfOption(key));
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
}

std::string OptionsAt(const VariantChoice& variant, const GridPoint& changes,
                      const Json& declared) {
  Json options = Json::object();
  const Setting* last = nullptr;
  const auto set = [&](const Setting& option) {
    options[NameOfOption(option.key)] = option.value;
    last = &option;
  };
  for (const Setting& option : variant.options) set(option);
  for (const Setting* change : changes) {
    if (change->key.starts_with(kOptionsPrefix) && VariantOfOption(change->key) == variant.name)
      set(*change);
  }
  for (const auto& [name, fallback] : declared.items()) {
    if (options.contains(name) && options[name] == fallback) options.erase(name);
  }
  std::string text = DumpJson(options);
  if (last != nullptr && std::ssize(text) > kMaxOptionBytes) {
    last->where.Fail(std::format("the options of {} pass the limit of {} KiB", variant.name,
                                 kMaxOptionBytes >> 10));
  }
  return text;
}

}  // namespace ablate::sweep
