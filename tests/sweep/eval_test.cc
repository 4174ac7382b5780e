// The eval section, and the data section's other origins than text.

#include <format>

#include "ablate/evaluation.h"
#include "common/base/digest/digest.h"
#include "common/base/files.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kEval = "eval: {tasks: [piqa, wikitext], task_dir: tasks}\n";

class Evaluating : public SweepFixture {
 protected:
  Evaluating() {
    fs::create_directory(folder.path() / "tasks");
    Write("tasks/piqa.jsonl", Piqa(3));
    Write("tasks/wikitext.jsonl", std::format("{{\"page\": \"{}\"}}\n", Words(100, 200)));
  }

  static std::string Piqa(unsigned rows) {
    std::string lines;
    for (unsigned i = 0; i < rows; ++i) {
      lines += std::format(R"({{"goal": "{}", "sol1": "a", "sol2": "b", "label": 1}})",
                           Words(200 + i, 99));
      lines += '\n';
    }
    return lines;
  }

  // Each of the first run's evaluations, from its file, as "TASK@CONTEXT ROWS" or "indicators N".
  Strings Asked(const std::string& eval, const Strings& overrides = {}) {
    const sweep::SweepPlan plan = Plan(eval + kSweep, overrides);
    Strings asked;
    for (const std::string& digest : plan.submission.runs.front().evaluations) {
      const std::string text = ReadFile(
          std::ranges::find(plan.evaluations, digest, &sweep::EvaluationFile::digest)->path);
      EXPECT_EQ(DigestOf(text), digest);
      const Evaluation read = ParseEvaluation(text);
      asked.push_back(read.measure == Measure::kIndicators
                          ? std::format("indicators {}", read.sequences)
                          : std::format("{}@{} {}", read.task, read.context, read.rows.size()));
    }
    EXPECT_EQ(plan.evaluations.size(), asked.size());
    return asked;
  }
};

TEST_F(Evaluating, HasAFileForEachTaskAndContext) {
  EXPECT_THAT(Asked(""), ElementsAre());
  EXPECT_THAT(Asked(kEval), ElementsAre("piqa@0 3", "wikitext@0 1", "indicators 8"));
  EXPECT_THAT(Asked(kEval, {"eval.contexts=[16, 4, 4]", "eval.limit=2", "eval.indicators=no"}),
              ElementsAre("piqa@0 2", "wikitext@0 1", "wikitext@4 1", "wikitext@16 1"));
  EXPECT_THAT(Asked("eval.indicators: 3\n"), ElementsAre("indicators 3"));
  EXPECT_THAT(Asked(kEval, {"eval={}"}), ElementsAre());
  EXPECT_THAT(Asked(kEval, {"eval.tasks=piqa,piqa", "eval.contexts=4"}),
              ElementsAre("piqa@0 3", "indicators 8"));
  EXPECT_THAT(notes, HasSubstr("eval.contexts has no effect"));
}

TEST_F(Evaluating, IsNoPartOfARunsIdentity) { EXPECT_EQ(Ids(kEval + kSweep), Ids(kSweep)); }

TEST_F(Evaluating, FollowsEachGridPointsTokenizer) {
  const sweep::SweepPlan plan = Plan(kEval + kSweep, {"grid.data.tokenizer.train_bpe=[257, 300]"});
  const Strings& small = plan.submission.runs.front().evaluations;
  const Strings& large = plan.submission.runs.back().evaluations;
  EXPECT_EQ(small, plan.submission.runs[1].evaluations);
  EXPECT_NE(small[0], large[0]);
  EXPECT_EQ(small[2], large[2]);
  EXPECT_EQ(plan.evaluations.size(), 5);
}

TEST_F(Evaluating, WritesOnceUntilTheRowsChangeOrAFileIsDamaged) {
  const fs::path file = Plan(kEval + kSweep).evaluations.front().path;
  const auto long_ago = fs::last_write_time(file) - std::chrono::hours(1);
  for (const auto& entry : fs::recursive_directory_iterator(file.parent_path())) {
    fs::last_write_time(entry, long_ago);
  }
  Plan(kEval + kSweep);
  for (const auto& entry : fs::recursive_directory_iterator(file.parent_path())) {
    EXPECT_EQ(entry.last_write_time(), long_ago) << entry;
  }

  fs::resize_file(file, 10);
  EXPECT_THAT(Asked(kEval), ElementsAre("piqa@0 3", "wikitext@0 1", "indicators 8"));
  Write("tasks/piqa.jsonl", Piqa(4));
  EXPECT_EQ(Asked(kEval).front(), "piqa@0 4");
}

TEST_F(Evaluating, RefusesWhatCannotWorkBeforeAnyTextIsTokenized) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"eval: {tasks: [piqua], task_dir: tasks}", "did you mean 'piqa'?"},
      {"eval: {tasks: all, task_dir: tasks}", "arc_easy"},
      {"eval: {tasks: piqa, task_dir: absent}", "eval.task_dir must name a folder"},
      {"eval: {tasks: piqa}", "ablate data fetch tasks"},
      {"eval: {tasks: []}", "eval.tasks must be"},
      {"eval: {limit: 5}", "eval.limit needs eval.tasks"},
      {"eval: {tasks: piqa, limit: 0.5}", "eval.limit must be a whole number"},
      {"eval: {tasks: piqa, context: 4}", "did you mean 'contexts'?"},
      {"eval: {indicators: some}", "must be true or false"},
      {"eval: [piqa]", "its keys are tasks, task_dir"},
      {"tasks: [piqa]", "did you mean 'eval.tasks'?"},
      {"grid: {eval.contexts: [4, 8]}", "not under grid"},
      {"eval: {tasks: wikitext, task_dir: tasks, contexts: [8, 9]}",
       "rnd_emb_qk cannot be evaluated at context 9"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(Refusal(std::format("variants: [mlp, rnd_emb_qk]\n{}\n{}", line, kSections)),
                AllOf(StartsWith("sweep.yaml:2: "), HasSubstr(cause)));
  }
  EXPECT_FALSE(fs::exists(cache()));
}

TEST_F(Evaluating, NamesABadRow) {
  Write("tasks/piqa.jsonl", Piqa(2) + "{\"goal\": \"none\"}\n");
  EXPECT_THAT(Refusal(kEval + kSweep),
              AllOf(StartsWith("sweep.yaml:1: "), HasSubstr("piqa.jsonl:3")));
}

TEST_F(Evaluating, RefusesTrainingOnATaskUnderAnyName) {
  Plan(kEval + kSweep);
  Write("corpus/notes.txt", Words(100, 200));
  EXPECT_THAT(Refusal(kEval + kSweep), StartsWith("sweep.yaml:1: wikitext.contamination is 1.00"));
}

using ChoosingData = SweepFixture;

TEST_F(ChoosingData, APreparedFolderGivesTheRunsOfItsText) {
  fs::copy(Plan(kSweep).datasets.front().dir, folder.path() / "prepared");
  EXPECT_EQ(Ids(kSweep, {"data={dataset: prepared}"}), Ids(kSweep));
  EXPECT_EQ(Ids(kSweep, {"data.dataset=prepared"}), Ids(kSweep));
  EXPECT_THAT(Refusal(kSweep, {"data.dataset=corpus"}), StartsWith("--set data.dataset=corpus: "));
}

TEST_F(ChoosingData, BadRowsAreSkippedOnlyOnRequest) {
  Write("corpus/rows.jsonl", "{\"text\": \"abc\"}\n{\"title\": \"def\"}\n");
  EXPECT_THAT(Refusal(kSweep), HasSubstr("rows.jsonl:2"));
  EXPECT_EQ(Runs(kSweep, {"data.skip_bad=yes"}).size(), 2);
}

TEST_F(ChoosingData, RefusesKeysThatDoNotGoTogether) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{text: corpus, source: fineweb}", "give data.source or data.text"},
      {"{dataset: corpus, tokenizer: pythia}", "data.tokenizer does not go with data.dataset"},
      {"{text: corpus, source_tokens: 1B}", "data.source_tokens does not go with data.text"},
      {"{source: fineweb, field: url}", "data.field does not go with data.source"},
      {"{source: slimpyjama}", "did you mean 'slimpajama'?"},
      {"{text: corpus, tokenizer: ./pythia}", "data.tokenizer must name a file"}};
  for (const auto& [data, cause] : cases) {
    EXPECT_THAT(Refusal("data: " + data + "\nvariants: mlp\nmodel.preset: 70m\n"),
                AllOf(StartsWith("sweep.yaml:1: "), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace ablate::test
