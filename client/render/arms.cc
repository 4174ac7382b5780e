#include "client/render/arms.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "client/render/labels.h"
#include "client/render/secrets.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

constexpr size_t kMostInNote = 12;

std::string ValueText(const Json& value) {
  return value.is_string() ? value.get<std::string>() : DumpJson(value);
}

std::string WithOwnAxes(const std::string& name, const Cell& cell) {
  if (cell.labels.grid == cell.point) return name;
  Json own = ParseJson(cell.labels.grid, "a grid point");
  const Json shared = ParseJson(cell.point, "a grid point");
  for (const auto& axis : shared.items()) own.erase(axis.key());
  std::vector<std::string> values;
  for (const auto& [axis, value] : own.items()) {
    const std::string option =
        axis.starts_with("options.") ? axis.substr(axis.rfind('.') + 1) + "=" : "";
    values.push_back(option + ValueText(value));
  }
  return std::format("{} ({})", name, Join(values));
}

// The first key with another value on each rung of the ladder. Empty if there is none.
std::string KeyThatNamesRungs(const Comparison& comparison) {
  std::set<std::string> rungs;
  std::map<std::string, std::set<std::string>> values;
  for (const Finding& finding : comparison.findings) {
    if (!rungs.insert(finding.cell.labels.rung).second) continue;
    const Json rung = ParseJson(finding.cell.labels.rung, "a rung");
    for (const auto& [key, value] : rung.items()) values[key].insert(DumpJson(value));
  }
  for (const auto& [key, distinct] : values) {
    if (distinct.size() == rungs.size()) return key;
  }
  return "";
}

// With that key in place of the whole rung.
std::string ShortPointLabel(const Cell& cell, const std::string& rung_key) {
  if (rung_key.empty()) return GridLabel(cell.point);
  Json point = ParseJson(cell.point, "a grid point");
  const Json rung = ParseJson(cell.labels.rung, "a rung");
  for (const auto& [key, value] : rung.items()) {
    if (key != rung_key) point.erase(key);
  }
  return GridLabel(DumpJson(point));
}

// By the names of the sweep file. A key that has come later is there unless it has its default.
Json KeysOf(const Cell& cell, const CellFacts& facts) {
  const Json setting = ParseJson(facts.setting, "a run's spec");
  Json keys = {{"model.layers", LayerMap(cell.labels.layer_mixers).size()}};
  for (const auto& [key, value] : setting.at("model").items()) keys["model." + key] = value;
  for (const auto& [key, value] : setting.at("recipe").items()) keys["train." + key] = value;
  return keys;
}

void AddChangedKeys(const Json& own, const Json& usual, std::vector<std::string>& parts) {
  Json all = usual;
  all.update(own);
  for (const auto& [key, ignored] : all.items()) {
    const Json value = own.value(key, Json("default"));
    const Json before = usual.value(key, Json("default"));
    if (value == before) continue;
    parts.push_back(std::format("{}={}{}", key, ValueText(value),
                                before.is_number() ? " (not " + ValueText(before) + ")" : ""));
  }
}

// The variants of a named arm, which its row does not give.
std::vector<std::string> MixerParts(const Cell& cell, const CellFacts& facts) {
  const CellLabels& labels = cell.labels;
  if (!IsNamedArm(cell) || labels.variant == kStandardVariant) return {};
  const std::string key = LayerMapKey(labels.layer_mixers);
  std::vector<std::string> parts = {key.empty() ? labels.variant + " " + labels.placement : key};
  Json options = ParseJson(facts.options, "a variant's options");
  for (const auto& [name, value] : options.items()) value = OptionWithoutSecret(name, value);
  if (!options.empty()) parts.push_back(GridLabel(DumpJson(options)));
  return parts;
}

}  // namespace

bool IsNamedArm(const Cell& cell) {
  return IsNamedArm(cell.labels.arm, cell.labels.variant, cell.labels.placement);
}

bool HasNamedArms(const Comparison& comparison) {
  return std::ranges::any_of(comparison.findings,
                             [](const Finding& f) { return IsNamedArm(f.cell); });
}

std::string ArmLabel(const Cell& cell) {
  return WithOwnAxes(cell.arm_name.empty() ? cell.labels.arm : cell.arm_name, cell);
}

std::string VariantLabel(const Cell& cell) {
  if (!cell.variant_name.empty()) return WithOwnAxes(cell.variant_name, cell);
  return WithOwnAxes(IsNamedArm(cell) ? cell.labels.arm : cell.labels.variant, cell);
}

std::string TunedLabel(const Cell& cell) {
  if (!cell.labels.is_tuned()) return "";
  const Json value = ParseJson(cell.labels.tuned, "a tuned value").front();
  return value.is_number_float() ? std::format("{:.4g}", value.get<double>()) : ValueText(value);
}

std::vector<std::pair<std::string, std::string>> ByCell(const Comparison& comparison,
                                                        const std::vector<std::string>& texts) {
  const auto name_of = [by_arm = HasNamedArms(comparison)](const Cell& cell) {
    return by_arm ? ArmLabel(cell) : VariantLabel(cell) + " " + cell.labels.placement;
  };
  std::map<std::string, std::set<std::string>> texts_of;
  for (size_t i = 0; i < texts.size(); ++i)
    texts_of[name_of(comparison.findings[i].cell)].insert(texts[i]);
  std::vector<std::pair<std::string, std::string>> named;
  std::set<std::pair<std::string, std::string>> seen;
  const std::string rung_key = KeyThatNamesRungs(comparison);
  for (size_t i = 0; i < texts.size(); ++i) {
    const Cell& cell = comparison.findings[i].cell;
    std::string name = name_of(cell);
    if (texts_of[name].size() > 1 && cell.point != "{}")
      name += " " + ShortPointLabel(cell, rung_key);
    if (!texts[i].empty() && seen.emplace(name, texts[i]).second)
      named.emplace_back(name, texts[i]);
  }
  return named;
}

std::string AgainstLabel(const Comparison& comparison) {
  for (const Finding& finding : comparison.findings) {
    const Cell& cell = finding.cell;
    if (cell.is_reference && comparison.against.axis.empty() && !cell.arm_name.empty())
      return cell.arm_name;
  }
  return NameOf(comparison.against);
}

std::string Advice(const Comparison& comparison, std::string text) {
  return comparison.advises ? std::move(text) : "";
}

std::string ListedInNote(const Comparison& comparison, std::vector<std::string> parts) {
  if (parts.size() <= kMostInNote) return Join(parts);
  const size_t more = parts.size() - kMostInNote;
  parts.resize(kMostInNote);
  return std::format(
      "{} and {} more{}", Join(parts), more,
      Advice(comparison, "; the list layout has all in Markdown, LaTeX, JSON and CSV"));
}

std::vector<std::string> ArmNotes(const Comparison& comparison) {
  // Arms are described by their changes to the baseline, or else to the first row.
  std::map<std::string, const Finding*> usual;
  for (const Finding& finding : comparison.findings) {
    const Finding*& first = usual[finding.cell.point];
    if (first == nullptr || finding.cell.labels.is_baseline()) first = &finding;
  }
  std::vector<std::string> texts;
  for (const Finding& finding : comparison.findings) {
    const Finding& other = *usual[finding.cell.point];
    const auto facts = comparison.facts.find(finding.cell.labels);
    std::vector<std::string> parts;
    if (facts != comparison.facts.end()) parts = MixerParts(finding.cell, facts->second);
    if (comparison.FactsOf(finding) != nullptr && comparison.FactsOf(other) != nullptr) {
      Json own = KeysOf(finding.cell, facts->second);
      Json others = KeysOf(other.cell, *comparison.FactsOf(other));
      for (Json* keys : {&own, &others}) {
        keys->erase(comparison.tuned_key);
        // The tokens say it for a variant, whose length only a budget can change.
        if (IsNamedArm(finding.cell)) continue;
        for (const char* key : {"train.steps", "train.warmup", "train.decay"}) keys->erase(key);
      }
      AddChangedKeys(own, others, parts);
    }
    texts.push_back(Join(parts));
  }
  std::vector<std::string> notes;
  for (const auto& [cell, text] : ByCell(comparison, texts))
    notes.push_back(std::format("{}: {}", cell, text));
  return notes;
}

std::string ChoiceNote(const Comparison& comparison) {
  std::vector<std::string> values;
  values.reserve(comparison.findings.size());
  for (const Finding& finding : comparison.findings) values.push_back(TunedLabel(finding.cell));
  std::vector<std::string> parts;
  for (const auto& [cell, value] : ByCell(comparison, values))
    parts.push_back(std::format("{} for {}", value, cell));
  return parts.empty()
             ? ""
             : std::format("chosen {}: {}", comparison.tuned_key, ListedInNote(comparison, parts));
}

}  // namespace ablate
