#include "client/watch/grid.h"

#include <algorithm>
#include <format>
#include <functional>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "common/study/labels.h"

namespace ablate::watch {
namespace {

using Row = std::vector<std::string>;

enum class Detail { kBar, kSeeds, kLoss, kPercent };

constexpr size_t kBarWidth = 8;
constexpr size_t kGap = 2;
constexpr size_t kHeadingWidth = 20;
constexpr size_t kLeastLabelWidth = 12;

struct Summary {
  v1::Tally tally;
  std::string loss;
};

struct Layout {
  Row headings = {""};
  Row labels;
  std::map<std::pair<size_t, size_t>, Summary> cells;  // By row and column, both from 1.
  std::vector<bool> at_work;
};

using CellKey = std::tuple<std::string, std::string, std::string, std::string>;

CellKey KeyOf(const auto& cell) {
  return {cell.arm(), cell.variant(), cell.placement(), cell.grid()};
}

struct LiveLosses {
  std::vector<double> training;
  std::vector<double> validation;
};

// Trials are left out, since their mean would mix good values or placements with bad ones.
std::map<CellKey, LiveLosses> LossesOfRunning(const v1::SweepStatus& sweep) {
  std::map<CellKey, LiveLosses> losses;
  for (const v1::RunStatus& run : sweep.runs()) {
    if (run.stage() == kTuneStage || run.stage() == kSearchStage) continue;
    if (run.has_train_loss()) losses[KeyOf(run)].training.push_back(run.train_loss());
    if (run.has_val_loss()) losses[KeyOf(run)].validation.push_back(run.val_loss());
  }
  return losses;
}

std::string LossLabel(const v1::Cell& cell, const LiveLosses& live) {
  if (cell.has_val_loss()) return std::format(" {:#.4g}", cell.val_loss());
  const bool is_validated = !live.validation.empty();
  const std::vector<double>& losses = is_validated ? live.validation : live.training;
  if (losses.empty()) return "";
  const double sum = std::accumulate(losses.begin(), losses.end(), 0.0);
  return std::format("{}{:#.4g}", is_validated ? 'v' : '~',
                     sum / static_cast<double>(losses.size()));
}

Layout LayOut(const Sweep& sweep) {
  Layout layout;
  std::map<std::pair<std::string, std::string>, size_t> rows;
  std::map<std::string, size_t> columns;
  auto losses = LossesOfRunning(sweep.progress);
  for (const v1::Cell& cell : sweep.grid.cells()) {
    // A named arm has a row of its own, in the column that they all share.
    const bool is_named = IsNamedArm(cell.arm(), cell.variant(), cell.placement());
    const std::string& name = is_named ? cell.arm() : cell.variant();
    const std::string heading = is_named ? "named arms" : cell.placement();
    const size_t row = rows.try_emplace({name, cell.grid()}, rows.size() + 1).first->second;
    const size_t column = columns.try_emplace(heading, columns.size() + 1).first->second;
    if (row > layout.labels.size()) {
      const std::string point = GridLabel(cell.grid());
      layout.labels.push_back(Printable(point.empty() ? name : std::format("{} {}", name, point)));
      layout.at_work.push_back(false);
    }
    if (column == layout.headings.size()) {
      layout.headings.push_back(Truncate(Printable(heading), kHeadingWidth));
    }
    layout.cells[{row, column}] = {.tally = cell.tally(),
                                   .loss = LossLabel(cell, losses[KeyOf(cell)])};
    if (RunsIn(cell.tally(), "running") > 0) layout.at_work[row - 1] = true;
  }
  return layout;
}

std::string Bar(const v1::Tally& progress) {
  const size_t filled = kBarWidth * PercentDone(progress) / 100;
  std::string bar = std::string(filled, '#').append(kBarWidth - filled, '-');
  if (RunsIn(progress, "running") > 0) bar[std::min(filled, kBarWidth - 1)] = '>';
  return bar;
}

std::string CellText(const Summary& cell, Detail detail) {
  const v1::Tally& progress = cell.tally;
  std::string setbacks;
  for (const std::string_view state : {"diverged", "failed", "cancelled"}) {
    if (const int64_t count = RunsIn(progress, state))
      setbacks += std::format(" {} {}", count, state);
  }
  // With room for a loss, the columns stay in place when the first one comes.
  const std::string seeds =
      std::format("{}/{}", RunsIn(progress, "succeeded"), TotalRuns(progress));
  if (detail == Detail::kBar) {
    return std::format("{} {} {:6}{}", Bar(progress), seeds, cell.loss, setbacks);
  }
  std::string text = std::format("{:3}%{}", PercentDone(progress), setbacks.empty() ? ' ' : '!');
  if (detail == Detail::kSeeds) text += " " + seeds + " ";
  if (detail != Detail::kPercent) text += std::format("{:6}", cell.loss);
  return text;
}

// The headings, and then the rows; each starts with its label.
std::vector<Row> Fill(const Layout& layout, Detail detail, size_t label_width) {
  std::vector<Row> table = {layout.headings};
  for (const std::string& label : layout.labels) {
    table.emplace_back(layout.headings.size())[0] = Truncate(label, label_width);
  }
  for (const auto& [place, cell] : layout.cells) {
    table[place.first][place.second] = CellText(cell, detail);
  }
  return table;
}

// Where each run of columns that fits beside the labels ends. Each has at least one.
std::vector<size_t> Breaks(const std::vector<Row>& table, size_t width) {
  std::vector<size_t> widths(table[0].size());
  for (const Row& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], DisplayWidth(row[i]));
  }
  std::vector<size_t> breaks;
  size_t used = widths[0];
  for (size_t column = 1; column < widths.size(); ++column) {
    if (used > widths[0] && used + kGap + widths[column] > width) {
      breaks.push_back(column);
      used = widths[0];
    }
    used += kGap + widths[column];
  }
  breaks.push_back(widths.size());
  return breaks;
}

void AddTable(const std::vector<Row>& table, const Layout& layout, size_t first, size_t end,
              std::vector<Line>& lines) {
  std::vector<Row> rows;
  for (const Row& row : table) {
    Row& part = rows.emplace_back(Row{row[0]});
    for (size_t column = first; column < end; ++column) part.push_back(row[column]);
  }
  const auto texts = AlignColumns(rows, std::vector(rows[0].size(), Align::kLeft));
  lines.push_back({texts[0], Style::kHeading});
  for (size_t i = 1; i < rows.size(); ++i) {
    if (std::all_of(rows[i].begin() + 1, rows[i].end(), std::mem_fn(&std::string::empty))) continue;
    lines.push_back({texts[i], Style::kPlain, layout.at_work[i - 1]});
  }
}

}  // namespace

std::vector<Line> GridLines(const Sweep& sweep, size_t width) {
  if (sweep.grid.cells().empty()) return {};
  const Layout layout = LayOut(sweep);
  const size_t label_width = std::max(width / 2, kLeastLabelWidth);
  std::vector<Row> table;
  std::vector<size_t> breaks;
  for (const Detail detail : {Detail::kBar, Detail::kSeeds, Detail::kLoss, Detail::kPercent}) {
    table = Fill(layout, detail, label_width);
    breaks = Breaks(table, width);
    const auto fits = [&](const Row& row) {
      return DisplayWidth(row[0]) + kGap + DisplayWidth(row[1]) <= width;
    };
    if (breaks.size() == 1 && std::ranges::all_of(table, fits)) break;
  }
  std::vector<Line> lines;
  size_t first = 1;
  for (const size_t end : breaks) AddTable(table, layout, std::exchange(first, end), end, lines);
  return lines;
}

}  // namespace ablate::watch
