#include "client/report/parts.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/render/labels.h"
#include "client/render/scale.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

// Five digits are more than a figure shows, and keep the file small.
double Shortened(double number) {
  if (std::abs(number) < 1e-15) return 0;
  const double scale = std::pow(10, std::max(0.0, 4 - std::floor(std::log10(std::abs(number)))));
  return std::round(number * scale) / scale;
}

}  // namespace

Json OrNull(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json ToJson(const Summary& summary) {
  const std::optional<Interval>& interval = summary.interval;
  return {{"n", summary.count},
          {"mean", OrNull(summary.mean)},
          {"low", interval ? Json(interval->low) : Json()},
          {"high", interval ? Json(interval->high) : Json()}};
}

Json ToJson(const Band& band) {
  Json points = Json::array();
  for (const auto& [x, mean, low, high] : band) {
    points.push_back({x, Shortened(mean), Shortened(low), Shortened(high)});
  }
  return points;
}

Json ToJson(const TunedChoice& choice) {
  Json tried = Json::array();
  for (const TriedValue& each : choice.tried) {
    std::vector<double> losses;
    losses.reserve(each.losses.size());
    for (const auto& [seed, loss] : each.losses) losses.push_back(loss);
    const bool is_whole = each.diverged.empty() && each.missing.empty();
    tried.push_back({{"value", each.value},
                     {"mean", is_whole ? OrNull(Summarize(losses).mean) : Json()},
                     {"losses", losses},
                     {"diverged", each.diverged.size()}});
  }
  return {{"tried", std::move(tried)},
          {"chosen", OrNull(choice.chosen)},
          {"atEdge", choice.doubt == Doubt::kAtEdge}};
}

Json ToJson(const Reference& against) {
  const bool by_axis = !against.axis.empty();
  const std::string name = (by_axis ? "the same arm at " : "") + NameOf(against);
  return {{"name", against == Reference() ? "the baseline" : name}, {"byAxis", by_axis}};
}

Json ToJson(const std::optional<Tuning>& tuning) {
  return tuning ? Json{{"key", tuning->key}, {"metric", tuning->metric}} : Json();
}

int SignOf(const std::string& metric) {
  const Direction direction = TraitsOf(metric).direction;
  return (direction == Direction::kHigher) - (direction == Direction::kLower);
}

Json ToJson(const std::optional<Search>& search) {
  if (!search) return {};
  return {{"metric", search->metric}, {"margin", search->margin}, {"sign", SignOf(search->metric)}};
}

Json ToJson(const SearchRecord& record) {
  Json tried = Json::array();
  for (const TriedPlacement& each : record.tried) {
    tried.push_back({{"standard", each.standard},
                     {"difference", OrNull(each.difference)},
                     {"diverged", each.has_diverged}});
  }
  Json contributions = Json::array();
  for (const std::optional<double>& each : record.contributions)
    contributions.push_back(OrNull(each));
  return {{"tried", std::move(tried)},
          {"found", record.found ? Json(*record.found) : Json()},
          {"contributions", std::move(contributions)}};
}

Json ToJson(const Sources& sources) {
  Json files = Json::array();
  for (const auto& [name, text] : sources.files) files.push_back({{"name", name}, {"text", text}});
  return {{"files", std::move(files)}, {"notes", sources.notes}};
}

Json ToJson(const Sheet& sheet) {
  Json json = {{"notes", sheet.notes}, {"columns", Json::array()}, {"sections", Json::array()}};
  for (const auto& [heading, kind] : sheet.columns) {
    json["columns"].push_back(
        {{"heading", heading}, {"isNumber", kind == SheetColumn::Kind::kNumber}});
  }
  for (const SheetSection& section : sheet.sections) {
    Json rows = Json::array();
    for (const std::vector<SheetEntry>& row : section.rows) {
      Json& texts = rows.emplace_back(Json::array());
      for (const SheetEntry& entry : row) {
        texts.push_back(entry.text + (entry.spread.empty() ? "" : " ±" + entry.spread));
      }
    }
    json["sections"].push_back({{"heading", section.heading}, {"rows", std::move(rows)}});
  }
  return json;
}

Json LadderJson(const Comparison& comparison, const std::vector<Scaling>& scalings) {
  if (scalings.empty()) return {};
  Json lines = Json::array();
  for (const Scaling& scaling : scalings) {
    Json rungs = Json::array();
    for (const Rung& rung : scaling.rungs) {
      if (rung.flops) rungs.push_back({{"finding", rung.finding}, {"flops", *rung.flops}});
    }
    lines.push_back({{"point", GridLabel(scaling.point)}, {"rungs", std::move(rungs)}});
  }
  return {{"lines", std::move(lines)}, {"table", ToJson(ScaleSheet(comparison, scalings))}};
}

}  // namespace ablate
