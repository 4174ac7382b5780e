#include "client/render/excerpt.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "client/render/arms.h"
#include "client/render/scale.h"
#include "client/render/wording.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

// One cell of each arm.
std::vector<CellLabels> DistinctArms(const Comparison& comparison) {
  std::set<std::string> seen;
  std::vector<CellLabels> arms;
  for (const Finding& finding : comparison.findings) {
    if (seen.insert(finding.cell.labels.arm).second) arms.push_back(finding.cell.labels);
  }
  return arms;
}

// The arm of that name, or else the variant's placements. Empty if there is neither.
std::set<std::string> ArmsCalled(std::string_view text, const std::vector<CellLabels>& arms) {
  std::set<std::string> of_variant;
  for (const CellLabels& arm : arms) {
    if (arm.arm == text) return {arm.arm};
    if (arm.variant == text && !IsNamedArm(Cell{.labels = arm})) of_variant.insert(arm.arm);
  }
  return of_variant;
}

// An arm's name may have an equals sign too, so this is the last one that follows an arm.
size_t EndOfArm(const std::string& name, const std::vector<CellLabels>& arms) {
  for (size_t end = name.size(); end-- > 0;) {
    if (name[end] == '=' && !ArmsCalled(name.substr(0, end), arms).empty()) return end;
  }
  const size_t equals = name.find('=');
  if (equals != std::string::npos) ParseArm(name.substr(0, equals), arms);  // It throws.
  throw BadInput(std::format("--name takes ARM=TEXT, not {}", Quote(name)));
}

void RequireDistinctNames(const Comparison& comparison) {
  // A variant's placements share a row of the grid, and two other arms must not.
  std::map<std::string, const Cell*> by_arm;
  std::map<std::string, const Cell*> by_variant;
  for (const Finding& finding : comparison.findings) {
    const Cell& cell = finding.cell;
    const Cell& same_arm = *by_arm.try_emplace(ArmLabel(cell), &cell).first->second;
    const Cell& same_row = *by_variant.try_emplace(VariantLabel(cell), &cell).first->second;
    const bool is_placement = same_row.labels.variant == cell.labels.variant &&
                              !IsNamedArm(same_row) && !IsNamedArm(cell);
    const Cell& other =
        same_arm.labels.arm != cell.labels.arm || is_placement ? same_arm : same_row;
    if (other.labels.arm == cell.labels.arm || (cell.arm_name + other.arm_name).empty()) continue;
    throw BadInput(std::format("with --name, {} and {} would have the same name",
                               Quote(other.labels.arm), Quote(cell.labels.arm)));
  }
}

}  // namespace

Comparison Excerpt(Comparison whole, const std::function<bool(const Cell&)>& keep,
                   std::vector<Scaling>* scalings) {
  std::map<size_t, size_t> places;  // In the excerpt, by the index in the whole.
  for (size_t i = 0; i < whole.findings.size(); ++i) {
    const Cell& cell = whole.findings[i].cell;
    if (keep(cell)) places.insert({{i, 0}, {cell.baseline.value_or(i), 0}});
  }
  if (places.size() == whole.findings.size()) return whole;

  const int64_t tests = CountTests(whole);
  std::vector<Finding> findings;
  std::map<CellLabels, CellFacts> facts;
  for (auto& [index, place] : places) {
    place = findings.size();
    findings.push_back(std::move(whole.findings[index]));
    facts.insert(whole.facts.extract(findings.back().cell.labels));
  }
  for (Finding& finding : findings) {
    if (finding.cell.baseline) finding.cell.baseline = places.at(*finding.cell.baseline);
  }
  whole.findings = std::move(findings);
  whole.facts = std::move(facts);
  whole.tests_left_out += tests - CountTests(whole);
  if (scalings == nullptr) return whole;

  const int64_t trends = CountTrendTests(whole, *scalings);
  std::erase_if(*scalings, [&](const Scaling& scaling) {
    return std::ranges::any_of(scaling.rungs,
                               [&](const Rung& rung) { return !places.contains(rung.finding); });
  });
  for (Scaling& scaling : *scalings) {
    for (Rung& rung : scaling.rungs) rung.finding = places.at(rung.finding);
  }
  whole.trend_tests_left_out += trends - CountTrendTests(whole, *scalings);
  return whole;
}

std::function<bool(const Cell&)> OfArms(const Comparison& comparison,
                                        const std::vector<std::string>& arms) {
  const std::vector<CellLabels> all = DistinctArms(comparison);
  std::set<std::string> chosen;
  for (const std::string& text : arms) {
    std::set<std::string> called = ArmsCalled(text, all);
    if (called.empty()) ParseArm(text, all);  // It throws.
    chosen.merge(called);
  }
  return [chosen](const Cell& cell) { return chosen.empty() || chosen.contains(cell.labels.arm); };
}

void NameArms(Comparison& comparison, const std::vector<std::string>& names) {
  if (names.empty()) return;
  const std::vector<CellLabels> all = DistinctArms(comparison);
  for (const std::string& name : names) {
    const size_t end = EndOfArm(name, all);
    const std::string text(Trim(std::string_view(name).substr(end + 1)));
    if (text.empty()) throw BadInput(std::format("--name {} has no text after =", Quote(name)));
    const std::set<std::string> called = ArmsCalled(name.substr(0, end), all);
    for (Finding& finding : comparison.findings) {
      Cell& cell = finding.cell;
      // One arm's own name wins over its variant's, in whichever order they come.
      if (!called.contains(cell.labels.arm) || (called.size() > 1 && !cell.arm_name.empty()))
        continue;
      cell.variant_name = text;
      cell.arm_name = called.size() > 1 ? std::format("{}/{}", text, cell.labels.placement) : text;
    }
  }
  RequireDistinctNames(comparison);
}

}  // namespace ablate
