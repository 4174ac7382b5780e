#include "common/study/submission.h"

#include <algorithm>
#include <utility>

#include "ablate/probes.h"
#include "common/base/json_fields.h"
#include "common/core/identity/identity.h"

namespace ablate {

template <>
struct FieldsOf<CellLabels> {
  static void Visit(auto& labels, auto& field) {
    field.Optional("variant", labels.variant);
    field.Optional("placement", labels.placement);
    field.Optional("grid", labels.grid);
    field.Optional("layer_mixers", labels.layer_mixers);
    field.Optional("arm", labels.arm);
    field.Optional("point", labels.point);
    field.Optional("stage", labels.stage);
    field.Optional("has_skip", labels.has_skip);
    field.Optional("tuned", labels.tuned);
    field.Optional("unit", labels.unit);
    field.Omitted("probe", labels.probe, "");
    field.Omitted("rung", labels.rung, "{}");
  }
};

template <>
struct FieldsOf<SeedRule> {
  static void Visit(auto& rule, auto& field) {
    field("min", rule.min);
    field("max", rule.max);
    field("margin", rule.margin);
    field("metric", rule.metric);
  }
};

template <>
struct FieldsOf<Reference> {
  static void Visit(auto& against, auto& field) {
    field.Optional("arm", against.arm);
    field.Omitted("axis", against.axis, "");
    field.Omitted("value", against.value, "");
  }
};

template <>
struct FieldsOf<Tuning> {
  static void Visit(auto& tuning, auto& field) {
    field("key", tuning.key);
    field("values", tuning.values);
    field("first", tuning.first);
    field("last", tuning.last);
    field("metric", tuning.metric);
  }
};

template <>
struct FieldsOf<Budget> {
  static void Visit(auto& budget, auto& field) {
    field.Omitted("parameters", budget.parameters, 0);
    field.Omitted("flops", budget.flops, 0);
    field.Omitted("names_warmup", budget.names_warmup, false);
    field.Omitted("names_decay", budget.names_decay, false);
    field.Omitted("memory_bytes", budget.memory_bytes, 0);
    field.Omitted("python_parameters", budget.python_parameters, {});
    field.Omitted("python_flops", budget.python_flops, {});
  }
};

template <>
struct FieldsOf<SearchedCell> {
  static void Visit(auto& cell, auto& field) {
    field("labels", cell.labels);
    field.Omitted("budget", cell.budget, {});
  }
};

template <>
struct FieldsOf<Search> {
  static void Visit(auto& search, auto& field) {
    field("margin", search.margin);
    field("metric", search.metric);
    field("seeds", search.seeds);
    VisitCells(search.cells, field);
  }
  static void VisitCells(std::vector<SearchedCell>& cells, FieldReader& field) {
    field("cells", cells);
  }
  static void VisitCells(const std::vector<SearchedCell>& cells, FieldWriter& field) {
    Json list = Json::array();
    for (const SearchedCell& cell : cells) list.push_back(FieldWriter::ToJson(cell));
    field("cells", list);
  }
};

template <>
struct FieldsOf<Design> {
  static void Visit(auto& design, auto& field) {
    field.Omitted("seed_rule", design.seed_rule, {});
    field.Omitted("against", design.against, {});
    field.Omitted("tuning", design.tuning, {});
    field.Omitted("search", design.search, {});
  }
};

CellLabels UsualLabels(std::string variant, std::string placement, std::string grid, RunSpec spec) {
  const bool is_baseline = variant == kStandardVariant;
  const bool has_skip = !is_baseline && spec.model.is_hybrid();
  std::string arm = is_baseline ? std::string(kBaselineArm) : variant + "/" + placement;
  std::vector<std::string> mixers = spec.model.layer_mixers;
  std::ranges::replace(mixers, kPythonVariant, variant);

  std::ranges::fill(spec.model.layer_mixers, kStandardVariant);
  spec.model.mixer_configs.clear();
  spec.seed = 0;
  spec.fixed_tokens.clear();
  spec.variant_versions.clear();
  return {.variant = std::move(variant),
          .placement = std::move(placement),
          .grid = std::move(grid),
          .layer_mixers = DumpJson(mixers),
          .arm = std::move(arm),
          .point = RunId(spec),
          .has_skip = has_skip,
          .unit = spec.probe ? spec.probe->name : spec.dataset,
          .probe = spec.probe ? spec.probe->name : ""};
}

std::string UsualMetric(const CellLabels& cell) {
  return cell.probe.empty() ? "val_loss" : AccuracyMetric(cell.probe);
}

std::string Serialize(const CellLabels& labels, const CellLabels* known) {
  Json json = FieldWriter::ToJson(labels);
  const Json same = known == nullptr ? Json() : FieldWriter::ToJson(*known);
  for (const auto& [name, value] : same.items()) {
    if (json.contains(name) && json[name] == value) json.erase(name);
  }
  return DumpJson(json);
}

CellLabels ParseLabels(std::string_view text, CellLabels known) {
  FieldReader::FromJson(ParseJson(text, "labels"), "object of labels", known);
  return known;
}

std::string Serialize(const Design& design) { return DumpJson(FieldWriter::ToJson(design)); }

Design ParseDesign(std::string_view text) {
  Design design;
  FieldReader::FromJson(ParseJson(text, "design"), "design", design);
  return design;
}

}  // namespace ablate
