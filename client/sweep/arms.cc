#include "client/sweep/arms.h"

#include <algorithm>
#include <format>
#include <span>

#include "client/sweep/file_keys.h"
#include "client/sweep/options.h"
#include "client/sweep/scope.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"
#include "common/study/labels.h"

namespace ablate::sweep {
namespace {

constexpr size_t kMaxArmNameBytes = 100;

// A slash would make it look like VARIANT/PLACEMENT, and an equals sign like a value of the grid.
void CheckArmName(const std::string& name, const Location& where) {
  if (Fold(name) == kBaselineArm) {
    where.Fail("baseline is the sweep without changes; give this arm another name");
  }
  if (name.empty() || name.size() > kMaxArmNameBytes || !IsPrintable(name) || Trim(name) != name ||
      name.find_first_of("/=") != name.npos) {
    where.Fail(std::format("an arm's name is one line of 1 to {} bytes without / or =, unlike {}",
                           kMaxArmNameBytes, Quote(name)));
  }
}

void AddArmOption(const Entry& entry, std::string_view key,
                  const std::vector<VariantChoice>& variants, Arm& arm) {
  const std::string name = VariantOfOption(key);
  std::vector<std::string> names;
  for (const size_t index : arm.pattern) {
    if (variants[index].name == name) {
      arm.options.push_back(ReadOption(key, entry.value, variants[index]));
      return;
    }
    if (std::ranges::count(names, variants[index].name) == 0) names.push_back(variants[index].name);
  }
  entry.where.Fail(
      std::format("arm {} has an option of {}, but {}", arm.name, Quote(name),
                  names.empty() ? "it names no variant" : "its variants are " + Join(names)));
}

}  // namespace

std::vector<Node> VariantsOfArm(const Entry& entry) {
  const ScopedKey key = SplitScope(entry.key);
  if (!key.in_arm()) return {};
  if (key.name == "pattern") return ReadNames(entry.value, entry.key);
  if (key.name != "variant") return {};
  if (entry.value.items.size() > 1) {
    FailExpected(entry.value, entry.key, "one variant", "for several in one model, write pattern");
  }
  return {ReadList(entry.value, entry.key).front()};
}

std::vector<Arm> ReadArms(const std::vector<Entry>& entries, const PathFinder& paths,
                          std::vector<VariantChoice>& variants) {
  // The files come first, so that any arm may call one by its name.
  for (const Entry& entry : entries) {
    const ScopedKey key = SplitScope(entry.key);
    if (key.in_arm()) CheckArmName(std::string(key.arm()), entry.where);
    for (const Node& variant : VariantsOfArm(entry)) {
      if (IsPythonPath(variant.text)) AddVariant(variant, paths, variants);
    }
  }

  const size_t listed = variants.size();
  std::vector<Arm> arms;
  const auto arm_of = [&](const ScopedKey& key, const Location& where) -> Arm& {
    const auto found = std::ranges::find(arms, key.arm(), &Arm::name);
    return found != arms.end() ? *found : arms.emplace_back(std::string(key.arm()), where);
  };
  for (const Entry& entry : entries) {
    const ScopedKey key = SplitScope(entry.key);
    if (!key.in_arm()) continue;
    Arm& arm = arm_of(key, entry.where);
    if (key.name == "placement") {
      arm.placement = ReadPlacement(entry.value);
    } else if (IsLayoutKey(key.name)) {
      for (const Node& variant : VariantsOfArm(entry)) {
        arm.pattern.push_back(AddVariant(variant, paths, variants));
      }
      arm.pattern_where = entry.where;
    } else if (InSettings(key.name)) {
      arm.settings.push_back(ReadSetting(key.name, entry.value));
    }
  }
  for (const Entry& entry : entries) {
    const ScopedKey key = SplitScope(entry.key);
    if (key.in_arm() && key.name.starts_with(kOptionsPrefix)) {
      AddArmOption(entry, key.name, variants, arm_of(key, entry.where));
    }
  }
  for (const Arm& arm : arms) {
    if (arm.name == kStandardVariant ||
        std::ranges::count(std::span(variants).first(listed), arm.name, &VariantChoice::name) > 0) {
      arm.where.Fail(std::format(
          "tables would not tell arm {} from that variant; give it another name", arm.name));
    }
    if (arm.placement && arm.pattern.empty()) {
      arm.placement->where.Fail(
          std::format("arm {} has a placement, but no variant to place", arm.name));
    }
  }
  return arms;
}

}  // namespace ablate::sweep
