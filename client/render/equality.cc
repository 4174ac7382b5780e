#include "client/render/equality.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <utility>

#include "client/render/arms.h"
#include "client/render/labels.h"
#include "client/render/wording.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

constexpr std::array kAmounts = {Amount::kTokens, Amount::kFlops, Amount::kParameters};
constexpr std::array kAmountNames = {"tokens", "FLOPs", "parameters"};

size_t IndexOf(Amount amount) { return static_cast<size_t>(amount); }

std::string Percent(double share, bool with_sign) {
  const double percent = std::abs(100 * share);
  return std::format("{}{}%",
                     !with_sign  ? ""
                     : share < 0 ? "-"
                                 : "+",
                     percent < 1 ? std::format("{:.2g}", percent) : std::format("{:.1f}", percent));
}

Json SettingOf(const CellFacts& facts) { return ParseJson(facts.setting, "a run's spec"); }

// A probe's examples take their sizes from the model.
Json DataOf(const CellFacts& facts) {
  Json setting = SettingOf(facts);
  if (!setting.contains("probe")) return setting["dataset"];
  return Json::array(
      {setting["probe"], setting["model"]["context"], setting["model"]["vocabulary"]});
}

ModelSize SizeOf(const CellFacts& facts) {
  const Json model = SettingOf(facts).at("model");
  return {facts.parameters, model.value("hidden", 0), model.value("ffn", 0)};
}

}  // namespace

Equality::Equality(const Comparison& comparison)
    : comparison_(comparison), pairs_(comparison.findings.size()) {
  const std::vector<Finding>& findings = comparison.findings;
  const bool has_reference =
      std::ranges::any_of(findings, [](const Finding& f) { return f.cell.is_reference; });
  yardstick_ = has_reference ? ReferenceName(comparison) : "the first row";
  std::map<std::string, size_t> first_rows;
  for (size_t i = 0; i < findings.size(); ++i) {
    const Cell& cell = findings[i].cell;
    const std::optional<size_t> other =
        has_reference ? cell.baseline : first_rows.try_emplace(cell.point, i).first->second;
    if (!other || *other == i) continue;
    const CellFacts* own = comparison.FactsOf(findings[i]);
    const CellFacts* others = comparison.FactsOf(findings[*other]);
    if (own != nullptr && others != nullptr) pairs_[i] = Measure(cell, *own, *others);
  }
}

Equality::Pair Equality::Measure(const Cell& cell, const CellFacts& own, const CellFacts& other) {
  Pair pair = {.same_data = DataOf(own) == DataOf(other), .same_rate = own.lr == other.lr};
  if (own.tokens && other.tokens) {
    pair.amounts[IndexOf(Amount::kTokens)] = TokenSurplus(*own.tokens, *other.tokens);
  }
  if (own.flops && other.flops) {
    pair.amounts[IndexOf(Amount::kFlops)] =
        FlopSurplus({*own.flops, own.steps}, {*other.flops, other.steps});
  }
  pair.amounts[IndexOf(Amount::kParameters)] =
      ParameterSurplus(SizeOf(own), SizeOf(other), cell.labels.layer_mixers);
  return pair;
}

std::string Equality::Excess(const Finding& finding, Amount amount) const {
  const std::optional<Pair>& pair = pairs_.at(&finding - comparison_.findings.data());
  if (!pair) return "";
  const std::optional<Surplus>& difference = pair->amounts[IndexOf(amount)];
  return difference && difference->matters ? Percent(difference->share, true) : "";
}

std::string Equality::Summary() const {
  std::vector<Pair> pairs;
  for (const std::optional<Pair>& pair : pairs_) {
    if (pair) pairs.push_back(*pair);
  }
  if (pairs.empty()) return "";
  std::vector<std::string> equal;
  std::vector<std::string> unequal;
  std::vector<std::string> unknown;
  (std::ranges::all_of(pairs, &Pair::same_data) ? equal : unequal).emplace_back("data");
  for (const Amount amount : kAmounts) {
    const std::string name = kAmountNames[IndexOf(amount)];
    bool is_known = true;
    Surplus most;
    for (const Pair& pair : pairs) {
      const std::optional<Surplus>& difference = pair.amounts[IndexOf(amount)];
      is_known = is_known && difference;
      if (!difference) continue;
      most = {std::max(most.share, std::abs(difference->share)),
              most.matters || difference->matters};
    }
    if (most.matters) unequal.push_back(name);
    if (!is_known) unknown.push_back(name);
    if (most.matters || !is_known) continue;
    equal.push_back(
        most.share == 0 ? name : std::format("{} (within {})", name, Percent(most.share, false)));
  }
  if (comparison_.tuned_key != "train.lr") {
    (std::ranges::all_of(pairs, &Pair::same_rate) ? equal : unequal).emplace_back("learning rate");
  }
  std::string text = "held equal: " + (equal.empty() ? "nothing" : Join(equal));
  if (!unequal.empty()) text += "; not equal: " + Join(unequal);
  if (!unknown.empty()) text += "; not known of every row: " + Join(unknown);
  return text;
}

std::string Equality::AmountNote(Amount amount) const {
  std::vector<std::string> excesses;
  excesses.reserve(comparison_.findings.size());
  for (const Finding& finding : comparison_.findings) excesses.push_back(Excess(finding, amount));
  std::vector<std::string> parts;
  for (const auto& [cell, excess] : ByCell(comparison_, excesses)) {
    parts.push_back(std::format("{} for {}", excess, cell));
  }
  if (parts.empty()) return "";
  return std::format("{} against {}'s: {}", kAmountNames[IndexOf(amount)], yardstick_,
                     ListedInNote(comparison_, parts));
}

std::vector<std::string> Equality::Notes(bool has_columns) const {
  std::vector<std::string> notes = {Summary()};
  std::vector<std::string> columns;
  for (const Amount amount : {Amount::kParameters, Amount::kTokens, Amount::kFlops}) {
    std::string note = AmountNote(amount);
    if (note.empty()) continue;
    columns.emplace_back(amount == Amount::kParameters ? "params" : kAmountNames[IndexOf(amount)]);
    if (!has_columns) notes.push_back(std::move(note));
  }
  if (has_columns && !columns.empty()) {
    notes.push_back(std::format("{}: a run's own against {}'s", Join(columns), yardstick_));
  }
  std::erase(notes, "");
  for (std::string& note : ArmNotes(comparison_)) notes.push_back(std::move(note));
  return notes;
}

std::string ParameterExcess(const Comparison& comparison, const Finding& finding) {
  const Cell& cell = finding.cell;
  const CellFacts* own = comparison.FactsOf(finding);
  const CellFacts* other =
      cell.baseline ? comparison.FactsOf(comparison.findings[*cell.baseline]) : nullptr;
  if (own == nullptr || other == nullptr) return "";
  const Surplus surplus = ParameterSurplus(SizeOf(*own), SizeOf(*other), cell.labels.layer_mixers);
  return surplus.matters ? Percent(surplus.share, true) : "";
}

}  // namespace ablate
