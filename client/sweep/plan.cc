#include "client/sweep/plan.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>

#include "ablate/variants.h"
#include "ablate/version.h"
#include "client/sweep/cells.h"
#include "client/sweep/data.h"
#include "client/sweep/estimate.h"
#include "client/sweep/evaluations.h"
#include "client/sweep/grid.h"
#include "client/sweep/resolve.h"
#include "client/sweep/trial_list.h"
#include "common/base/text/spelling.h"
#include "common/core/identity/identity.h"

namespace ablate::sweep {
namespace {

// Over all runs. They bound a plan's memory, which the limit on runs alone does not.
constexpr int64_t kMaxLayersAndFixedTokens = 20'000'000;
constexpr int64_t kMaxCodeAndOptionBytes = 200'000'000;
// Beyond about this many passes over its text, a model starts to learn it by heart.
constexpr double kManyEpochs = 4;

// What the runs at one grid point share.
struct Point {
  GridPoint values;
  ModelConfig model;
  Recipe recipe;
  Execution execution;
  DataChoice data;
  std::optional<int64_t> memory_bytes;
  const std::vector<Cell>* cells = nullptr;
  std::vector<size_t> trials;  // The index of each cell's, but for the baseline.
};

int64_t TokensOf(const Point& point) {
  return point.recipe.steps * point.recipe.batch * point.model.context;
}

class Planner {
 public:
  Planner(const std::filesystem::path& file, const std::vector<std::string>& overrides,
          const std::function<void(std::string_view)>& note)
      : notes_(note),
        sweep_(ReadSweepFile(file, overrides, notes_)),
        paths_(file),
        data_(paths_, missing_, notes_, note) {
    // All that can be checked without the data is checked first, at every point.
    points_ = ResolvePoints();
    if (sweep_.eval) CheckEvaluations();
    if (sweep_.adaptive) CheckAdaptiveSeeds();
  }

  const Missing& missing() const { return missing_; }

  SweepPlan Plan(const TrialJudge& judge) {
    RunTrials(judge);
    for (const Point& point : points_) AddCells(point);

    Submission submission{.name = sweep_.name, .priority = sweep_.priority};
    if (sweep_.adaptive) submission.design.seed_rule = sweep_.adaptive->rule;
    submission.runs.reserve(sweep_.seeds.size() * cells_.size());
    for (const uint64_t seed : sweep_.seeds) {
      for (const SweepRun& cell : cells_) {
        SweepRun& run = submission.runs.emplace_back(cell);
        run.spec.seed = seed;
        if (!cell.id.empty()) run.id = RunId(run.spec);
      }
    }
    return {.submission = std::move(submission),
            .datasets = data_.Datasets(),
            .evaluations = evaluations_ ? evaluations_->Files() : std::vector<EvaluationFile>(),
            .missing = missing_.requests()};
  }

 private:
  void CheckEvaluations() {
    evaluations_.emplace(*sweep_.eval, paths_, missing_, notes_);
    for (const Point& point : points_) {
      for (const Cell& cell : *point.cells) evaluations_->Check(cell.Model(point.model));
    }
  }

  void CheckAdaptiveSeeds() const {
    CheckSeedMetric(*sweep_.adaptive,
                    evaluations_ ? evaluations_->CommonMetrics() : std::vector<std::string>());
    for (const Point& point : points_) {
      if (point.cells->front().is_baseline()) continue;
      sweep_.adaptive->where.Fail(
          "adaptive seeds go by verdicts against the baseline; remove `baseline: false`");
    }
  }

  void RunTrials(const TrialJudge& judge) {
    TrialList list(sweep_.eval);
    for (Point& point : points_) {
      for (const Cell& cell : *point.cells) {
        point.trials.push_back(cell.is_baseline()
                                   ? 0
                                   : list.Add(cell, point.values, point.model,
                                              point.recipe.precision, point.execution.device));
      }
    }
    trials_ = list.trials();
    judge(trials_);
  }

  std::vector<Point> ResolvePoints() {
    const int64_t seeds = std::ssize(sweep_.seeds);
    const int64_t count = CountPoints(sweep_.grid, kMaxRunsInSweep);
    CheckSize(count * seeds, 0, 0);
    std::vector<Point> points;
    int64_t runs = 0;
    int64_t layers_and_tokens = 0;
    for (int64_t index = 0; index < count; ++index) {
      const Point& point = points.emplace_back(Resolve(PointAt(sweep_.grid, index)));
      const int64_t readers = point.data.fixed_text.empty()
                                  ? 0
                                  : std::ranges::count_if(*point.cells, &Cell::ReadsFixedText);
      if (!point.data.fixed_text.empty() && readers == 0) {
        notes_.Add("data.fixed_text has no effect on variants without a fixed text");
      }
      runs += seeds * std::ssize(*point.cells);
      layers_and_tokens +=
          seeds * (std::ssize(*point.cells) * point.model.layers() + readers * point.model.context);
      for (const Cell& cell : *point.cells) {
        code_and_option_bytes_ +=
            seeds * (std::ssize(cell.variant->source) + cell.variant->option_bytes);
      }
      CheckSize(runs, layers_and_tokens, code_and_option_bytes_);
    }
    return points;
  }

  void CheckSize(int64_t runs, int64_t layers_and_tokens, int64_t bytes) const {
    if (runs > kMaxRunsInSweep) {
      sweep_.where.Fail(
          std::format("variants, placements, seeds and grid multiply past the limit of {} runs; "
                      "split the sweep",
                      WithCommas(kMaxRunsInSweep)));
    }
    if (layers_and_tokens > kMaxLayersAndFixedTokens) {
      sweep_.where.Fail(std::format(
          "the runs' layers and fixed tokens add up past the limit of {}; split the sweep",
          WithCommas(kMaxLayersAndFixedTokens)));
    }
    if (bytes > kMaxCodeAndOptionBytes) {
      sweep_.where.Fail(std::format(
          "the runs' Python files and options add up past the limit of {} bytes; split the sweep",
          WithCommas(kMaxCodeAndOptionBytes)));
    }
  }

  Point Resolve(GridPoint values) {
    Settings given = sweep_.settings;
    for (const Setting* value : values) given.Set(*value);
    const Settings settings = given.WithPreset();

    Point point{.values = std::move(values), .model = ResolveModel(settings, sweep_.where)};
    point.recipe = ResolveRecipe(settings, sweep_.where, point.model.context, notes_);
    point.execution = ResolveExecution(settings, point.recipe.batch);
    point.memory_bytes = settings.Get<int64_t>("resources.memory");
    point.data = data_.Choose(settings, sweep_.where, TokensOf(point));
    const auto [cells, is_new] = cells_by_depth_.try_emplace(point.model.layers());
    if (is_new) cells->second = CellsOf(sweep_, point.model.layers(), notes_);
    point.cells = &cells->second;
    return point;
  }

  void AddCells(const Point& point) {
    const Dataset dataset = missing_.empty() ? data_.Prepare(point.data, point.model.context)
                                             : data_.StandIn(point.data);
    std::vector<std::string> evaluations;
    if (missing_.empty()) {
      NoteShortData(point, dataset);
      if (evaluations_) evaluations = evaluations_->Prepare(dataset);
    }
    for (size_t i = 0; i < point.cells->size(); ++i) {
      SweepRun run = RunOf(point, (*point.cells)[i], dataset);
      const Trial* trial =
          (*point.cells)[i].variant->is_python() ? &trials_[point.trials[i]] : nullptr;
      if (trial != nullptr && trial->python) AddPythonFacts(*trial->python, run.spec);
      const bool is_known = trial == nullptr || trial->python;
      const std::string id = RunId(run.spec);
      if (is_known && missing_.empty()) run.id = id;
      run.evaluations = evaluations;
      const auto [entry, is_new] =
          cell_by_id_.emplace(is_known ? id : id + trial->file, cells_.size());
      if (is_new) {
        if (is_known) NoteRemainder(run);
        if (is_known && point.memory_bytes) {
          FitToMemory(run.spec, run.execution, static_cast<double>(*point.memory_bytes), notes_);
        }
        cells_.push_back(std::move(run));
      } else if (const SweepRun& first = cells_[entry->second];
                 first.labels.variant != run.labels.variant) {
        notes_.Add(
            std::format("{} has the code and options of {}, so they are one run, shown as {}",
                        run.labels.variant, first.labels.variant, first.labels.variant));
      } else if (first.labels.grid != run.labels.grid) {
        notes_.Add(std::format("grid point {} gives the same runs as {}, and is left out",
                               run.labels.grid, first.labels.grid));
      }
    }
  }

  void AddPythonFacts(const PythonFacts& facts, RunSpec& spec) {
    for (const auto& [path, text] : facts.modules)
      code_and_option_bytes_ += std::ssize(sweep_.seeds) * std::ssize(text);
    CheckSize(0, 0, code_and_option_bytes_);
    PythonMixer& python = spec.model.mixer_configs.at(0).python;
    python.parameters = facts.parameters;
    python.modules = facts.modules;
    spec.variant_versions[std::string(kPythonVariant)] = facts.version;
  }

  // At seed 0, and without an id.
  SweepRun RunOf(const Point& point, const Cell& cell, const Dataset& dataset) {
    RunSpec spec{.model = cell.Model(point.model),
                 .recipe = point.recipe,
                 .dataset = dataset.digest,
                 .numerics_version = kNumericsVersion};
    spec.model.vocabulary = dataset.vocabulary;
    spec.variant_versions = VariantVersions(spec.model);
    if (cell.ReadsFixedText()) {
      if (missing_.empty()) {
        spec.fixed_tokens = data_.FixedTokens(point.data, point.model.context);
      } else {
        spec.dataset += point.data.fixed_text.string();  // Keeps the runs of two texts apart.
      }
    }
    return {
        .labels = UsualLabels(cell.variant->name, cell.placement, cell.Label(point.values), spec),
        .spec = std::move(spec),
        .execution = point.execution};
  }

  void NoteShortData(const Point& point, const Dataset& dataset) {
    if (dataset.validation_tokens < point.model.context) {
      notes_.Add(std::format(
          "the {} validation tokens do not fill model.context ({}); raise data.validation_tokens",
          WithCommas(dataset.validation_tokens), WithCommas(point.model.context)));
    }
    const int64_t budget = TokensOf(point);
    const double epochs = static_cast<double>(budget) / static_cast<double>(dataset.train_tokens);
    if (epochs <= kManyEpochs) return;
    notes_.Add(std::format(
        "a run of {} tokens reads the {} of training text {:.1f} times, so it may learn them by "
        "heart; add text or train for less",
        WithCommas(budget), WithCommas(dataset.train_tokens), epochs));
  }

  void NoteRemainder(const SweepRun& run) {
    const ModelConfig& model = run.spec.model;
    const int64_t standard = StandardMixerParameters(model);
    if (const int64_t layers = std::ranges::count(model.layer_mixers, kPythonVariant); layers > 0) {
      const int64_t own = model.mixer_configs.at(0).python.parameters;
      if (own == layers * standard) return;
      notes_.Add(
          std::format("{} has {} parameters in {} of {} layers, where standard attention has {}",
                      run.labels.variant, WithCommas(own), layers, model.layers(),
                      WithCommas(layers * standard)));
      return;
    }
    const int64_t own = CostOf(VariantNamed(run.labels.variant), model, 1).parameters;
    if (own == standard) return;
    notes_.Add(std::format(
        "each {} layer has a remainder of {:+} parameters: {} against standard attention's {}",
        run.labels.variant, own - standard, WithCommas(own), WithCommas(standard)));
  }

  Notes notes_;
  SweepFile sweep_;
  PathFinder paths_;
  Missing missing_;
  SweepData data_;
  std::optional<SweepEvaluations> evaluations_;
  std::vector<Point> points_;
  std::map<int64_t, std::vector<Cell>> cells_by_depth_;
  std::vector<Trial> trials_;
  int64_t code_and_option_bytes_ = 0;  // Over all runs.
  std::vector<SweepRun> cells_;        // One seed's runs, in order.
  std::map<std::string, size_t> cell_by_id_;
};

}  // namespace

SweepPlan PlanSweep(const std::filesystem::path& file, const std::vector<std::string>& overrides,
                    const std::function<void(std::string_view)>& note, const TrialJudge& judge) {
  Planner planner(file, overrides, note);
  planner.missing().Refuse();
  return planner.Plan(judge);
}

SweepPlan PreviewSweep(const std::filesystem::path& file, const std::vector<std::string>& overrides,
                       const std::function<void(std::string_view)>& note, const TrialJudge& judge) {
  return Planner(file, overrides, note).Plan(judge);
}

std::vector<hub::Request> MissingDownloads(const std::filesystem::path& file,
                                           const std::vector<std::string>& overrides) {
  return Planner(file, overrides, [](std::string_view) {}).missing().requests();
}

}  // namespace ablate::sweep
