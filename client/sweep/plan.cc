#include "client/sweep/plan.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>

#include "ablate/variants.h"
#include "client/sweep/candidate.h"
#include "client/sweep/cells.h"
#include "client/sweep/data.h"
#include "client/sweep/distinct_runs.h"
#include "client/sweep/enough_seeds.h"
#include "client/sweep/evaluations.h"
#include "client/sweep/grid.h"
#include "client/sweep/ladder.h"
#include "client/sweep/pretrained.h"
#include "client/sweep/probe_section.h"
#include "client/sweep/record.h"
#include "client/sweep/resolve.h"
#include "client/sweep/search_runs.h"
#include "client/sweep/sweep_size.h"
#include "client/sweep/trial_list.h"
#include "common/base/text/spelling.h"
#include "common/core/identity/identity.h"
#include "common/study/placed_run.h"
#include "common/study/procedures/procedure.h"
#include "common/study/statistics/reference.h"

namespace ablate::sweep {
namespace {

// Beyond about this many passes over its text, a model starts to learn it by heart.
constexpr double kManyEpochs = 4;

// What the runs at one grid point share.
struct Point {
  GridPoint values;
  const std::vector<Cell>* cells = nullptr;
  int64_t longest = 0;  // In tokens.
  bool reads_fixed_text = false;
  DataChoice data;
};

// It goes over the cells twice: first to check all that needs no data and to list the trials, and
// then, once those have passed, to make the runs.
class Planner {
 public:
  Planner(const std::filesystem::path& file, const std::vector<std::string>& overrides,
          const std::function<void(std::string_view)>& note)
      : notes_(note),
        sweep_(ReadSweepFile(file, overrides, notes_)),
        paths_(sweep_.paths),
        data_(paths_, missing_, notes_, note),
        size_(sweep_),
        trials_(sweep_.eval) {
    const Axes axes = AxesOf(sweep_.grid);
    const int64_t count = CountPoints(axes, kMaxRunsInSweep);
    size_.RequireRoomFor(count);
    probe_ = ProbeOfSweep(sweep_);
    if (sweep_.eval) evaluations_.emplace(*sweep_.eval, paths_, missing_, notes_);
    for (int64_t index = 0; index < count; ++index) points_.push_back(Check(PointAt(axes, index)));
    ChooseData();
    metric_ = MetricNamedBy("search.metric", UsualMetricOfSweep());
    if (sweep_.adaptive) CheckAdaptiveSeeds();
    if (sweep_.search) RequireReference(sweep_.search->where, "what a search finds is judged");
  }

  const Missing& missing() const { return missing_; }

  std::map<std::string, std::string> Record(const SweepPlan& plan) {
    return RecordSweep(sweep_, trials_.trials(), plan, notes_);
  }

  SweepPlan Plan(const TrialJudge& judge) {
    judge(trials_.trials());
    for (const Point& point : points_) AddCells(point);
    kept_.RequireEveryArm();
    if (missing_.empty() && (!sweep_.eval || sweep_.eval->tasks.empty())) NoteUnlikeUnits();

    SweepPlan plan{
        .submission = {.name = sweep_.name, .priority = sweep_.priority, .design = DesignOfSweep()},
        .datasets = data_.Datasets(),
        .evaluations = evaluations_ ? evaluations_->Files() : std::vector<EvaluationFile>(),
        .missing = missing_.requests()};
    if (sweep_.search) AddRuns(kSearchStage, sweep_.search->seeds, plan);
    if (sweep_.tune) AddRuns(kTuneStage, sweep_.tune->seeds, plan);
    AddRuns(kVerdictStage, sweep_.seeds, plan);
    if (sweep_.search) AddFirstTrials(kept_.candidates(), plan);
    NoteTooFewSeeds(plan.submission, notes_);
    return plan;
  }

 private:
  // Calls use(draft, tuned, notes) for each value that the cell may be run at. A value beyond those
  // that the user has listed gives no notes, and is left out where it does not fit.
  void ForEachDraft(const Point& point, const Settings& given, const Cell& cell, const auto& use) {
    for (const Setting* tuned : TunedValuesOf(sweep_, cell)) {
      const bool is_asked_for = IsAskedFor(sweep_, tuned);
      Notes& notes = is_asked_for ? notes_ : unsaid_;
      try {
        use(DraftOf(sweep_, point.values, given, cell, tuned, notes), tuned, notes);
      } catch (const BadInput&) {
        if (is_asked_for) throw;
      }
    }
    size_.RequireRoomFor(0);
  }

  Point Check(GridPoint values) {
    Point point{std::move(values)};
    const Settings given = SettingsAt(sweep_, point.values);
    const int64_t layers = ResolveModel(given.WithPreset(), sweep_.where).layers();
    const auto [cells, is_new] = cells_by_depth_.try_emplace(layers);
    if (is_new) cells->second = CellsOf(sweep_, layers, notes_);
    point.cells = &cells->second;
    size_.RequireRoomFor(std::ssize(*point.cells));

    for (const Cell& cell : *point.cells) {
      ForEachDraft(point, given, cell, [&](const Draft& draft, const Setting* tuned, Notes& notes) {
        CheckAgainstPretrained(sweep_, draft, notes);
        // Only the amount of a public corpus depends on the length.
        const bool needs_vocabulary =
            draft.settings.Find("train.flops") && given.Find("data.source");
        const int64_t vocabulary = needs_vocabulary ? data_.Vocabulary(given, sweep_.where) : 1;
        const int64_t tokens = TokensOfDraft(sweep_, draft, vocabulary, notes);
        if (IsAskedFor(sweep_, tuned)) point.longest = std::max(point.longest, tokens);
        point.reads_fixed_text = point.reads_fixed_text || draft.ReadsFixedText();
        for (const Part& part : draft.parts) {
          if (part.is_standard()) continue;
          const Trial& trial = trials_.Of(draft, part);
          if (evaluations_) evaluations_->Check(trial.spec.model);
        }
        size_.Add(draft, tuned != nullptr);
      });
    }
    return point;
  }

  // All arms at a point read one text, which is enough for the longest. So do all rungs of a
  // ladder, since a trend needs one validation text.
  void ChooseData() {
    const int64_t longest = std::ranges::max_element(points_, {}, &Point::longest)->longest;
    for (Point& point : points_) {
      const Settings given = SettingsAt(sweep_, point.values);
      point.data =
          data_.Choose(given, sweep_.where, given.Find(kLadderKey) ? longest : point.longest);
      tokenizers_.Require(given, data_.TokenizerPath(point.data));
      if (!point.data.fixed_text.empty() && !point.reads_fixed_text) {
        notes_.Add("data.fixed_text has no effect on variants without a fixed text");
      }
    }
  }

  std::string UsualMetricOfSweep() const { return UsualMetric({.probe = probe_}); }

  // Those that every run has, beside its losses.
  std::vector<std::string> TaskMetrics() const {
    if (!probe_.empty()) return {UsualMetricOfSweep()};
    return evaluations_ ? evaluations_->CommonMetrics() : std::vector<std::string>();
  }

  std::string MetricNamedBy(std::string_view key, std::string usual) const {
    const Setting* named = sweep_.settings.Find(key);
    if (named == nullptr) return usual;
    CheckMetric(*named, TaskMetrics());
    return named->value;
  }

  // Unless they have a question of their own, they settle a search's.
  void CheckAdaptiveSeeds() {
    SeedRule& rule = sweep_.adaptive->rule;
    rule.metric = MetricNamedBy("seeds.metric", metric_);
    if (sweep_.search && rule.metric == metric_ && !sweep_.settings.Find("seeds.margin")) {
      rule.margin = sweep_.search->margin;
    }
    RequireReference(sweep_.adaptive->where, "adaptive seeds go by verdicts");
  }

  void RequireReference(const Location& where, std::string_view need) const {
    for (const Point& point : points_) {
      if (sweep_.against || point.cells->front().is_baseline()) continue;
      where.Fail(std::format(
          "{} against the baseline; remove `baseline: false`, or name another arm with `against`",
          need));
    }
  }

  Dataset DatasetAt(const Point& point, int64_t context) {
    return missing_.empty() ? data_.Prepare(point.data, context) : data_.StandIn(point.data);
  }

  void AddCells(const Point& point) {
    // The arms are paired by the baseline's design, whether or not the sweep trains it.
    const Settings given = SettingsAt(sweep_, point.values);
    const Cell baseline = BaselineCell();
    const Draft plain = DraftOf(sweep_, point.values, given, baseline, nullptr, unsaid_);
    const Dataset dataset = DatasetAt(point, plain.shape.context);
    const auto baseline_parameters = [&](const Setting* tuned) {
      ModelConfig model =
          tuned == nullptr ? plain.shape
                           : DraftOf(sweep_, point.values, given, baseline, tuned, unsaid_).shape;
      model.vocabulary = ModelVocabulary(given, dataset.vocabulary);
      return CountParameters(model);
    };
    const std::string pairing = CandidateOf(sweep_, baseline, plain, dataset,
                                            baseline_parameters(nullptr), trials_, unsaid_)
                                    .run.labels.point;
    const std::string unit = missing_.empty() ? data_.Unit(point.data) : dataset.digest;
    std::vector<std::string> evaluations;
    if (missing_.empty() && evaluations_) evaluations = evaluations_->Prepare(dataset);

    for (const Cell& cell : *point.cells) {
      std::vector<Candidate> candidates;
      ForEachDraft(point, given, cell, [&](const Draft& draft, const Setting* tuned, Notes& notes) {
        RequireSameProbeLength(draft, plain);
        tokenizers_.Require(draft.settings, data_.TokenizerPath(point.data));
        Candidate candidate =
            CandidateOf(sweep_, cell, draft, DatasetAt(point, draft.shape.context),
                        baseline_parameters(tuned), trials_, notes);
        SweepRun& run = candidate.run;
        if (missing_.empty() && candidate.facts.has_length) NoteShortData(run.spec, dataset, notes);
        if (draft.ReadsFixedText()) AddFixedText(point, run.spec);
        run.labels.point = pairing;
        run.labels.unit = unit;
        if (const Setting* rung = given.Find(kLadderKey)) run.labels.rung = DumpJson(rung->value);
        run.evaluations = evaluations;
        size_.AddModules(run.spec.model, tuned != nullptr);
        if (candidate.facts.has_size && missing_.empty()) run.id = RunId(run.spec);
        candidate.tuned = tuned;
        candidates.push_back(std::move(candidate));
      });
      kept_.Add(cell, std::move(candidates));
    }
  }

  void AddFixedText(const Point& point, RunSpec& spec) {
    if (missing_.empty()) {
      spec.fixed_tokens =
          data_.FixedTokens(point.data, spec.model.context, spec.model.init_from.empty());
    } else {
      spec.dataset += point.data.fixed_text.string();  // Keeps the runs of two texts apart.
    }
  }

  static void NoteShortData(const RunSpec& spec, const Dataset& dataset, Notes& notes) {
    if (spec.probe) return;
    if (dataset.validation_tokens < spec.model.context) {
      notes.Add(std::format(
          "the {} validation tokens do not fill model.context ({}); raise data.validation_tokens",
          WithCommas(dataset.validation_tokens), WithCommas(spec.model.context)));
    }
    const int64_t budget = spec.recipe.steps * spec.recipe.batch * spec.model.context;
    const double epochs = static_cast<double>(budget) / static_cast<double>(dataset.train_tokens);
    if (epochs <= kManyEpochs) return;
    notes.Add(std::format(
        "a run of {} tokens reads the {} of training text {:.1f} times, so it may learn them by "
        "heart; add text or train for less",
        WithCommas(budget), WithCommas(dataset.train_tokens), epochs));
  }

  void NoteUnlikeUnits() {
    const auto differs = [&](const Point& point) {
      return data_.Unit(point.data) != data_.Unit(points_.front().data);
    };
    if (std::ranges::none_of(points_, differs)) return;
    notes_.Add(
        "the grid has several tokenizers or validation texts, whose losses do not compare. For one "
        "table of them all, add a task, as in eval: {tasks: wikitext}.");
  }

  Design DesignOfSweep() {
    Design design;
    if (sweep_.adaptive) design.seed_rule = sweep_.adaptive->rule;
    if (sweep_.tune) {
      design.tuning = sweep_.tune->tuning;
      design.tuning->metric = UsualMetricOfSweep();
    }
    if (sweep_.search) design.search = SearchOf(*sweep_.search, metric_, kept_.candidates());
    if (!sweep_.against) return design;
    std::vector<CellLabels> cells;
    cells.reserve(kept_.candidates().size());
    for (const Candidate& candidate : kept_.candidates())
      cells.push_back(Untuned(candidate.run.labels));
    sweep_.against->where.Blame([&] {
      design.against = ParseReference(sweep_.against->value.get<std::string>(), cells);
      CheckQuestion(design, cells);
    });
    if (!design.against.axis.empty()) return design;
    const std::vector<std::vector<size_t>> counterparts = Counterparts(cells, design.against);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!counterparts[i].empty()) continue;
      notes_.Add(std::format("{} has no runs at grid point {}, so {} gets no verdict there",
                             design.against.arm, cells[i].grid, cells[i].arm));
    }
    return design;
  }

  void AddRuns(std::string_view stage, const std::vector<uint64_t>& seeds, SweepPlan& plan) const {
    for (const uint64_t seed : seeds) {
      for (const Candidate& candidate : kept_.candidates()) {
        if (stage == kTuneStage && candidate.run.labels.tuned == "{}") continue;
        if (stage == kSearchStage && !IsSearched(candidate.run.labels)) continue;
        SweepRun& run = plan.submission.runs.emplace_back(candidate.run);
        run.spec.seed = seed;
        run.labels.stage = stage;
        if (stage == kTuneStage || (stage == kSearchStage && !NeedsEvaluation(metric_)))
          run.evaluations.clear();
        if (!run.id.empty()) run.id = RunId(run.spec);
        plan.facts.push_back(candidate.facts);
      }
    }
  }

  Notes notes_;
  Notes unsaid_{[](std::string_view) {}};
  SweepFile sweep_;
  PathFinder paths_;
  Missing missing_;
  SweepData data_;
  SweepSize size_;
  TrialList trials_;
  DistinctRuns kept_{sweep_, notes_};
  TokenizerAgreement tokenizers_{notes_};
  std::optional<SweepEvaluations> evaluations_;
  std::map<int64_t, std::vector<Cell>> cells_by_depth_;
  std::vector<Point> points_;
  std::string probe_;   // Empty for text.
  std::string metric_;  // A search's, or else the usual one.
};

}  // namespace

std::map<std::string, const PretrainedModel*> PretrainedModelsOf(const SweepPlan& plan) {
  std::map<std::string, const PretrainedModel*> models;
  for (const RunFacts& facts : plan.facts) {
    if (facts.pretrained) models.try_emplace(facts.pretrained->digest(), facts.pretrained.get());
  }
  return models;
}

SweepPlan PlanSweep(const std::filesystem::path& file, const std::vector<std::string>& overrides,
                    const std::function<void(std::string_view)>& note, const TrialJudge& judge) {
  Planner planner(file, overrides, note);
  planner.missing().Refuse();
  SweepPlan plan = planner.Plan(judge);
  plan.submission.origin.files = planner.Record(plan);
  CompareWithBundle(file, plan, note);
  return plan;
}

SweepPlan PreviewSweep(const std::filesystem::path& file, const std::vector<std::string>& overrides,
                       const std::function<void(std::string_view)>& note, const TrialJudge& judge) {
  SweepPlan plan = Planner(file, overrides, note).Plan(judge);
  CompareWithBundle(file, plan, note);
  return plan;
}

std::vector<hub::Request> MissingDownloads(const std::filesystem::path& file,
                                           const std::vector<std::string>& overrides) {
  return Planner(file, overrides, [](std::string_view) {}).missing().requests();
}

}  // namespace ablate::sweep
