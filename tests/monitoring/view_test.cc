#include "client/watch/view.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "client/render/text.h"
#include "tests/support/messages.h"

namespace ablate::watch {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Picture Example() {
  Sweep sweep(test::MessageFrom<v1::WatchedSweep>(R"(
      name: "hybrids"
      tally {runs_by_state [{key: "succeeded" value: 3}, {key: "diverged" value: 1},
                            {key: "running" value: 1}, {key: "queued" value: 1}]
             steps_done: 450 steps_total: 600}
      cells {variant: "standard" placement: "uniform" grid: "{}" val_loss: 3.25
             tally {runs_by_state {key: "succeeded" value: 2} steps_done: 200 steps_total: 200}}
      cells {variant: "mlp" placement: "uniform" grid: "{}" val_loss: 4.5
             tally {runs_by_state [{key: "succeeded" value: 1}, {key: "diverged" value: 1}]
                    steps_done: 200 steps_total: 200}}
      cells {variant: "mlp" placement: "even" grid: "{}"
             tally {runs_by_state [{key: "running" value: 1}, {key: "queued" value: 1}]
                    steps_done: 50 steps_total: 200}}
      failures {run: "0123456789abcdef" attempt: 1 variant: "mlp" placement: "uniform" grid: "{}"
                seed: 1 outcome: "diverged" message: "NaN" age_seconds: 75}
      runs {variant: "mlp" placement: "even" grid: "{}" step: 50 steps: 100 train_loss: 5.125
            tokens_per_second: 12345})"));
  sweep.time_left = Seconds(185);
  const auto worker = test::MessageFrom<v1::WatchedWorker>(R"(
      name: "node1" device: "cuda" slots: 2 busy_slots: 1 state: "ready"
      gpus {utilization: 0.9 memory_used_bytes: 30000000000 memory_size_bytes: 40000000000}
      gpus {utilization: 0.1 memory_used_bytes: 0 memory_size_bytes: 40000000000})");
  return {{sweep}, std::vector{worker}};
}

std::string Text(const Picture& picture, WindowSize window) {
  std::string text;
  for (const Line& line : Render(picture, window)) text += line.text + "\n";
  return text;
}

TEST(WatchView, ShowsEverythingWhereThereIsRoom) {
  EXPECT_EQ("\n" + Text(Example(), {79, 24}), R"(
hybrids  [######################--------]  75%, 3m 05s left
3 succeeded, 1 diverged, 1 running, 1 queued; 12300 tokens/s

          uniform                         even
standard  ######## 2/2  3.250
mlp       ######## 1/2  4.500 1 diverged  ##>----- 0/2 ~5.125
cells: progress, seeds that succeeded, mean val_loss or ~train_loss

Running
  mlp even seed 0   50/100  loss 5.125  12300 tokens/s

1 worker, 1 of 2 slots busy
  node1  ready  1/2  cuda  GPU 50%, 30 GB of 80 GB

Recent failures
  1m 15s ago: 01234567 (mlp uniform seed 1) diverged: NaN
)");
}

TEST(WatchView, NamedArmsShowTheirValidationLossButNotThatOfTheirTrials) {
  const Sweep sweep(test::MessageFrom<v1::WatchedSweep>(R"(
      name: "s" tally {runs_by_state {key: "running" value: 4} steps_done: 200 steps_total: 400}
      cells {arm: "baseline" variant: "standard" placement: "uniform" grid: "{}"
             tally {runs_by_state {key: "running" value: 1} steps_done: 50 steps_total: 100}}
      cells {arm: "nope" variant: "standard" placement: "uniform" grid: "{}"
             tally {runs_by_state {key: "running" value: 3} steps_done: 150 steps_total: 300}}
      runs {arm: "baseline" variant: "standard" placement: "uniform" grid: "{}" step: 50 steps: 100
            train_loss: 3}
      runs {arm: "nope" variant: "standard" placement: "uniform" grid: "{}" step: 50 steps: 100
            train_loss: 4 val_loss: 4.25}
      runs {arm: "nope" variant: "standard" placement: "uniform" grid: "{}" step: 50 steps: 100
            train_loss: 4 val_loss: 4.75 seed: 1}
      runs {arm: "nope" variant: "standard" placement: "uniform" grid: "{}" step: 50 steps: 100
            train_loss: 9 val_loss: 9 seed: 2 stage: "tune" tuned: '{"train.lr":0.1}'})"));
  EXPECT_THAT(Text({{sweep}}, {80, 24}), HasSubstr(R"(
          uniform              named arms
standard  ####>--- 0/1 ~3.000
nope                           ####>--- 0/3 v4.500
cells: progress, seeds that succeeded, mean val_loss or ~train_loss (v: so far)

Running
  standard uniform seed 0    50/100  loss 3.000
  nope seed 0                50/100  loss 4.000, val 4.250
  nope seed 1                50/100  loss 4.000, val 4.750
  nope train.lr=0.1 seed 2   50/100  loss 9.000, val 9.000
)"));
}

TEST(WatchView, ARunThatIsEvaluatedSaysSo) {
  Picture picture = Example();
  v1::WatchedSweep grid = picture.sweeps[0].grid;
  grid.mutable_runs(0)->set_step(100);
  grid.mutable_runs(0)->set_evaluating(true);
  picture.sweeps[0] = Sweep(grid);
  EXPECT_THAT(Text(picture, {79, 24}), HasSubstr("  mlp even seed 0  100/100  evaluating\n"));
}

TEST(WatchView, ANarrowWindowKeepsEveryCell) {
  EXPECT_THAT(Text(Example(), {39, 24}), HasSubstr("\nmlp       100%! 4.500   25% ~5.125\n"));
  EXPECT_THAT(Text(Example(), {19, 24}),
              HasSubstr("\nmlp       100%!\n          even\nmlp        25%\n"));
}

TEST(WatchView, ALowWindowShowsTheRowsAtWork) {
  Picture picture = Example();
  v1::WatchedSweep& grid = picture.sweeps[0].grid;
  grid.clear_cells();
  for (int row = 0; row < 100; ++row) {
    *grid.add_cells() = test::MessageFrom<v1::Cell>(std::format(
        R"(variant: "mlp" placement: "even" grid: '{{"x":{}}}'
           tally {{runs_by_state {{key: "{}" value: 1}} steps_total: 100}})",
        row, row == 70 ? "running" : "queued"));
  }
  const std::string text = Text(picture, {79, 24});
  EXPECT_THAT(text, HasSubstr("  even\nmlp x=70  >---"));
  EXPECT_THAT(text, Not(HasSubstr("x=0")));
  EXPECT_THAT(text, HasSubstr(" more\n"));
  EXPECT_THAT(text, HasSubstr("Recent failures"));
}

TEST(WatchView, AnyPictureFitsAnyWindowAndCannotSteerIt) {
  std::mt19937 random(7);
  const std::vector<std::string> texts = {"a", "\x1b[2J\n", "注意の変種", "\xff\xfe",
                                          std::string(300, 'w')};
  const auto text = [&] { return texts[random() % texts.size()] + std::to_string(random() % 3); };
  const Picture example = Example();
  for (int trial = 0; trial < 1000; ++trial) {
    Picture picture = example;
    picture.trouble = random() % 2 == 0 ? "" : text();
    picture.sweeps.resize(random() % 3, example.sweeps[0]);
    for (Sweep& sweep : picture.sweeps) {
      sweep.progress.set_name(text());
      sweep.grid.mutable_failures(0)->set_message(text());
      sweep.progress.mutable_runs(0)->set_variant(text());
      for (size_t left = random() % 20; left > 0; --left) {
        v1::Cell& cell = *sweep.grid.add_cells();
        cell = sweep.grid.cells(static_cast<int>(random() % 3));
        cell.set_variant(text());
        cell.set_placement(text());
      }
      if (random() % 2 == 0) sweep.grid.mutable_cells()->DeleteSubrange(2, 1);
    }
    v1::WatchedWorker worker;
    worker.set_name(text());
    worker.set_state(text());
    picture.workers->resize(random() % 9, worker);
    const WindowSize window = {random() % 100, 1 + random() % 40};
    const std::vector<Line> lines = Render(picture, window);
    ASSERT_FALSE(lines.empty());
    ASSERT_LE(lines.size(), window.rows);
    for (const Line& line : lines) {
      ASSERT_LE(DisplayWidth(line.text), window.columns);
      ASSERT_EQ(Printable(line.text), line.text);
    }
  }
}

}  // namespace
}  // namespace ablate::watch
