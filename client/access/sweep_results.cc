#include "client/access/sweep_results.h"

#include <algorithm>
#include <format>
#include <set>
#include <string_view>

#include "ablate/costs.h"
#include "client/access/attempt_notes.h"
#include "client/access/names.h"
#include "client/render/values.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"
#include "common/study/statistics/speeds.h"

namespace ablate {
namespace {

constexpr int64_t kRunsInQuery = 2000;

bool DependsOnHardware(std::string_view metric) {
  return IsSpeed(metric) || metric == "peak_memory_bytes";
}

// As KEY=VALUE: the first cell's value on an axis of the data along which the unit changes.
std::string GridValueOfOneUnit(const std::vector<CellLabels>& cells) {
  const Json first = ParseJson(cells.front().grid, "a grid point");
  for (const CellLabels& cell : cells) {
    if (cell.unit == cells.front().unit) continue;
    const Json other = ParseJson(cell.grid, "a grid point");
    for (const auto& [axis, value] : first.items()) {
      if (axis.starts_with("data.") && other.value(axis, value) != value) {
        return NameOf(Reference{.axis = axis, .value = DumpJson(value)});
      }
    }
  }
  return "KEY=VALUE";
}

// `spec` may lack the code and the mixers of a model with Python layers.
CellFacts FactsOfSpec(const std::string& spec, int64_t parameters, int64_t steps, bool has_python) {
  CellFacts facts = {.parameters = parameters, .steps = steps};
  Json setting = ParseJson(spec, "a run's spec");
  Json& model = setting["model"];
  Json options = model.value("variant_options", Json::object());
  for (const Json& mixer : model.value("mixers", Json::array())) {
    options.update(mixer.value("variant_options", Json::object()));
  }
  facts.options = DumpJson(options);
  if (setting["recipe"].contains("batch")) {
    facts.tokens =
        steps * setting["recipe"]["batch"].get<int64_t>() * model.at("context").get<int64_t>();
  }
  facts.lr = setting["recipe"].at("lr").get<double>();
  for (const char* key : {"layer_mixers", "variant_options", "mixers"}) model.erase(key);
  for (const char* key : {"seed", "variant_versions", "fixed_tokens"}) setting.erase(key);
  facts.setting = DumpJson(setting);
  if (has_python) return facts;
  try {
    const RunSpec run = ParseRunSpec(spec);
    facts.flops = static_cast<double>(steps) * StepFlops(run, 0.0);
  } catch (const BadInput&) {
    facts.flops.reset();  // Its variant is another build's. Its runs may report their FLOPs.
  }
  return facts;
}

}  // namespace

SweepResults::SweepResults(Reader read, std::string sweep, const Selection& selection)
    : read_(std::move(read)), sweep_(std::move(sweep)) {
  RequireSweep(read_, sweep_);
  design_ =
      ParseDesign(FirstColumn(read_("SELECT design FROM sweeps WHERE sweep = ?1", {sweep_})).at(0));
  ReadRuns();
  std::vector<RunResult> all;
  all.reserve(runs_.size());
  for (const StoredRun& run : runs_) all.push_back(run.result);
  course_ = Replay(design_, std::move(all), Stored());
  std::erase_if(course_.runs, [](const RunResult& run) { return run.is_unlisted(); });
  for (const std::string& grid_value : selection.only) KeepOnly(grid_value);
  against_ =
      selection.against.empty() ? design_.against : ParseReference(selection.against, Cells());
  has_several_units_ = std::ranges::any_of(course_.runs, [&](const RunResult& run) {
    return run.labels.unit != course_.runs.front().labels.unit;
  });

  std::set<std::string> wanted;
  for (const RunResult& run : course_.runs) {
    if (run.counts_for_verdicts()) wanted.insert(run.id);
  }
  // A cell that has no value yet is described by its first trial.
  for (const StoredRun& run : runs_) {
    const CellLabels& trial = run.result.labels;
    if (trial.stage == kTuneStage) facts_.try_emplace(Untuned(trial), facts_.at(trial));
  }
  ReadReportedFacts();
  std::erase_if(runs_, [&](const StoredRun& run) { return !wanted.contains(run.id); });
}

void SweepResults::ReadRuns() {
  for (bool more = true; more;) {
    const Table page = read_(R"(
        SELECT run, position, steps, labels, seed, state, parameters, has_python, json_replace(
            CASE WHEN has_python THEN json_remove(spec, '$.model.python', '$.model.mixers')
                 ELSE spec END, '$.fixed_tokens', json_array())
        FROM (SELECT *, instr(json_extract(spec, '$.model.layer_mixers'), '"python"') AS has_python
              FROM runs)
        WHERE sweep = ?1 AND position >= ?2 ORDER BY position LIMIT ?3)",
                             {sweep_, runs_.empty() ? 0 : runs_.back().position + 1, kRunsInQuery});
    for (const auto& row : page.rows) {
      RunResult run = {.labels = ParseLabels(TextOf(row[3])),
                       .seed = static_cast<uint64_t>(IntegerOf(row[4])),
                       .state = TextOf(row[5]),
                       .id = TextOf(row[0])};
      if (!facts_.contains(run.labels)) {
        facts_[run.labels] = FactsOfSpec(TextOf(row[8]), IntegerOf(row[6]), IntegerOf(row[2]),
                                         IntegerOf(row[7]) != 0);
      }
      runs_.push_back({run.id, IntegerOf(row[1]), IntegerOf(row[2]), std::move(run)});
    }
    more = std::ssize(page.rows) == kRunsInQuery;
  }
}

void SweepResults::ReadReportedFacts() {
  // Only a model with Python layers, or another build's, needs them.
  if (std::ranges::all_of(facts_, [](const auto& cell) { return cell.second.flops.has_value(); }))
    return;
  for (const auto& [metric, member] :
       {std::pair("train_flops", &CellFacts::flops),
        std::pair("shared_initial_values", &CellFacts::shared_initial_values)}) {
    for (const RunResult& run : Measured(course_.runs, Stored(), metric)) {
      if (run.is_stand_in()) continue;
      if (std::optional<double>& fact = facts_.at(run.labels).*member; !fact) fact = run.value;
    }
  }
}

std::vector<CellLabels> SweepResults::Cells() const {
  std::vector<CellLabels> cells;
  for (const Cell& cell : GroupIntoCells(course_.runs)) cells.push_back(cell.labels);
  return cells;
}

void SweepResults::KeepOnly(const std::string& grid_value) {
  if (grid_value.find('=') == std::string::npos) {
    throw BadInput(
        std::format("--only takes a value of the grid, as KEY=VALUE, not {}", Quote(grid_value)));
  }
  const std::vector<CellLabels> cells = Cells();
  const Reference kept = ParseGridValue(grid_value, cells);
  const bool names_rungs = std::ranges::any_of(cells, [&](const CellLabels& cell) {
    return ParseJson(cell.rung, "a rung").contains(kept.axis);
  });
  // A cell that the axis does not bear on, such as the baseline under a variant's option, stays.
  const auto is_other = [&](const CellLabels& cell) {
    return (names_rungs || ParseJson(cell.grid, "a grid point").contains(kept.axis)) &&
           !IsReference(cell, kept);
  };
  std::erase_if(course_.runs, [&](const RunResult& run) { return is_other(run.labels); });
  std::erase_if(course_.choices, [&](const TunedChoice& choice) { return is_other(choice.cell); });
  std::erase_if(course_.searches,
                [&](const SearchRecord& search) { return is_other(search.cell); });
}

bool SweepResults::IsLossInSeveralUnits(const std::string& metric) const {
  const MetricTraits traits = TraitsOf(metric);
  return has_several_units_ && traits.per_token && traits.direction == Direction::kLower;
}

std::vector<std::string> SweepResults::Metrics() const {
  std::vector<std::string> metrics = FirstColumn(
      read_("SELECT DISTINCT metric FROM results WHERE sweep = ?1 ORDER BY metric", {sweep_}));
  std::erase_if(metrics, [this](const std::string& name) { return IsLossInSeveralUnits(name); });
  return metrics;
}

std::string SweepResults::ChooseMetric(const std::string& named) const {
  std::string metric = MetricNamed(named);
  if (!IsLossInSeveralUnits(metric)) return metric;
  std::string remedy =
      "add eval.tasks to the sweep, whose bits per byte can be compared once a run has ended";
  const std::vector<std::string> reported = Metrics();
  for (const std::string_view measure : {".bits_per_byte", ".gold_bits_per_byte"}) {
    const auto found = std::ranges::find_if(
        reported, [&](const std::string& name) { return name.ends_with(measure); });
    if (found == reported.end()) continue;
    if (named.empty()) return *found;
    remedy = "use --metric " + Escape(*found);
    break;
  }
  throw SeveralUnits(std::format(
      "the runs of sweep {} differ in their tokenizer or validation text, so their {} is in "
      "different units; {}, or show the runs of one kind with --only {}",
      Escape(sweep_), metric, remedy, Escape(GridValueOfOneUnit(Cells()))));
}

std::string SweepResults::MetricNamed(const std::string& named) const {
  const std::string own = UsualMetric(facts_.empty() ? CellLabels() : facts_.begin()->first);
  const std::string& usual = design_.seed_rule ? design_.seed_rule->metric
                             : design_.search  ? design_.search->metric
                                               : own;
  if (named.empty() || named == usual || IsLossInSeveralUnits(named))
    return named.empty() ? usual : named;
  std::vector<std::string> known = TrainingMetrics();
  if (named == own || std::ranges::count(known, named) > 0) return named;
  for (std::string& name : Metrics()) {
    if (name == named) return named;
    if (std::ranges::count(known, name) == 0 && !IsAuxiliary(name)) {
      known.push_back(std::move(name));
    }
  }
  std::string message = UnknownName("metric", named, Nearest(named, known), known);
  if (named.find('.') != std::string::npos) {
    message +=
        "\nA task's metrics appear once it is in the sweep's eval.tasks and a run has ended.";
  }
  throw BadInput(message);
}

Results SweepResults::Stored() const {
  return [this](const std::string& metric) {
    // A Python variant's run has three costs of a stand-in if it is from a release that did not yet
    // report `shared_initial_values`.
    const Table table = read_(R"(
        SELECT run, value, state, evaluation FROM results WHERE sweep = ?1 AND metric = ?2
        AND (metric NOT IN ('cache_bytes', 'decode_tokens_per_second', 'peak_share') OR run NOT IN (
            SELECT run FROM runs
            WHERE sweep = ?1 AND instr(json_extract(spec, '$.model.layer_mixers'), '"python"')
            EXCEPT SELECT run FROM results WHERE sweep = ?1 AND metric = 'shared_initial_values')))",
                              {sweep_, metric});
    Scores scores;
    for (const auto& row : table.rows) {
      scores[TextOf(row[0])] = {std::get<double>(row[1]), TextOf(row[2]), TextOf(row[3])};
    }
    return scores;
  };
}

bool SweepResults::SplitByHardware(const std::string& metric,
                                   std::vector<RunResult>& values) const {
  if (!DependsOnHardware(metric)) return false;
  // A GPU's speed does not depend on the threads that feed it.
  const Table table = read_(R"(
      SELECT run, printf('%d x %s', ranks, ifnull(device_model, device)) ||
                  CASE device WHEN 'cpu' THEN printf(', %d threads', threads) ELSE '' END
      FROM results JOIN attempts USING (run, attempt) WHERE sweep = ?1 AND metric = ?2)",
                            {sweep_, metric});
  std::map<std::string, std::string> hardware;
  std::set<std::string> kinds;
  for (const auto& row : table.rows) kinds.insert(hardware[TextOf(row[0])] = TextOf(row[1]));
  if (kinds.size() < 2) return false;
  for (RunResult& run : values) {
    if (run.value) run.evaluation = hardware[run.id];
  }
  return true;
}

Comparison SweepResults::Compare(const std::string& metric, std::optional<double> margin) const {
  std::vector<RunResult> values = Measured(course_.runs, Stored(), metric, against_);
  Comparison comparison = {.sweep = sweep_,
                           .metric = metric,
                           .margin = margin.value_or(0),
                           .seed_rule = design_.seed_rule,
                           .by_hardware = SplitByHardware(metric, values),
                           .against = against_,
                           .is_own_reference = against_ == design_.against,
                           .tuned_key = design_.tuning ? design_.tuning->key : "",
                           .has_several_units = has_several_units_};
  const std::optional<SeedRule>& rule = comparison.seed_rule;
  if (const std::optional<Search>& search = design_.search) {
    comparison.search_goal = {search->metric, search->margin};
    if (!margin && metric == search->metric) comparison.margin = search->margin;
  }
  if (rule && !margin && metric == rule->metric) comparison.margin = rule->margin;
  comparison.findings = Conclude(design_, course_, values, metric, comparison.margin, against_);
  // The facts come last, into the memory that judging has needed.
  values.clear();
  values.shrink_to_fit();
  comparison.facts = facts_;
  comparison.missing_speeds = MissingSpeedNotes(read_, sweep_, metric);
  return comparison;
}

}  // namespace ablate
