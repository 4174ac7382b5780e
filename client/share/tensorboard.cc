#include "client/share/tensorboard.h"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>
#include <format>
#include <fstream>
#include <utility>

#include "client/render/labels.h"
#include "client/render/values.h"
#include "client/share/event_records.h"
#include "client/share/run_settings.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/strings.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/status.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";
constexpr std::string_view kEventsSuffix = ".ablate";
constexpr size_t kMaxFolderLabelBytes = 200;
constexpr size_t kPointsInPage = 100'000;

int64_t SecondsNow() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

// Such as "mlp-even,train.lr=0.001,seed=2,3f9a0c1d2e4b5a67". TensorBoard shows and filters by it.
std::string FolderNameOf(const std::string& run, const CellLabels& labels, int64_t seed) {
  std::string settings = SettingsLabel(labels.grid, labels.tuned);
  std::ranges::replace(settings, ' ', ',');
  std::string label = labels.arm + (labels.stage == kVerdictStage ? "" : "," + labels.stage) +
                      (settings.empty() ? "" : "," + settings);
  label.resize(std::min(label.size(), kMaxFolderLabelBytes));
  label.resize(label.size() - UnfinishedTail(label));
  const auto is_awkward = [](unsigned char c) {
    return c < 0x80 && std::isalnum(c) == 0 &&
           std::string_view("_.,=+").find(static_cast<char>(c)) == std::string_view::npos;
  };
  std::ranges::replace_if(label, is_awkward, '-');
  if (label.starts_with('.') || label.starts_with('-')) label.front() = '_';
  return std::format("{},seed={},{}", label, seed, run);
}

// Removes the folder's files of earlier exports, and returns a name that sorts after theirs, since
// that is the order in which TensorBoard reads.
fs::path NextEventFile(const fs::path& folder) {
  int64_t number = SecondsNow();
  std::vector<fs::path> earlier;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() != kEventsSuffix || !stem.starts_with(kEventsPrefix)) continue;
    number =
        std::max(number, ParseNumber<int64_t>(stem.substr(kEventsPrefix.size())).value_or(0) + 1);
    earlier.push_back(entry.path());
  }
  for (const fs::path& file : earlier) fs::remove(file);
  return folder / std::format("{}{}{}", kEventsPrefix, number, kEventsSuffix);
}

void AppendRecords(const fs::path& file, const std::string& records) {
  if (records.empty()) return;
  std::ofstream out(file, std::ios::binary | std::ios::app);
  if (!(out << records).flush()) ThrowSystemError("write", file);
}

// Of a row that ends in the columns `value` and `is_nan`.
double ScalarOfRow(const std::vector<Value>& row) {
  const Value& value = row[row.size() - 2];
  if (IntegerOf(row.back()) != 0) return NAN;
  return std::holds_alternative<double>(value) ? std::get<double>(value)
                                               : static_cast<double>(IntegerOf(value));
}

}  // namespace

TensorBoardExport::TensorBoardExport(Reader read, std::string sweep, fs::path dir)
    : read_(std::move(read)), sweep_(std::move(sweep)), dir_(std::move(dir)) {
  std::error_code error;
  fs::create_directories(dir_, error);
  if (error) throw BadInput(std::format("cannot create {}: {}", dir_.string(), error.message()));
  for (const fs::directory_entry& entry : fs::directory_iterator(dir_)) {
    const std::string name = entry.path().filename();
    const size_t comma = name.rfind(',');
    if (comma != std::string::npos && IsRunId(name.substr(comma + 1)) && entry.is_directory()) {
      folders_[name.substr(comma + 1)] = entry.path();
    }
  }
}

bool TensorBoardExport::CatchUp() {
  // First, so that nothing up to these states is missed.
  const Table runs =
      read_("SELECT run, state, step, attempts, evaluated FROM runs WHERE sweep = ?1", {sweep_});
  bool is_unfinished = false;
  for (const std::vector<Value>& row : runs.rows) {
    const std::string run = TextOf(row[0]);
    CheckRunId(run);
    is_unfinished = is_unfinished || !HasEnded(TextOf(row[1]));
    Written& written = written_[run];
    if (written.listing == row) continue;
    Update(run, IntegerOf(row[2]), written);
    written.listing = row;
  }
  return is_unfinished;
}

void TensorBoardExport::Update(const std::string& run, int64_t final_step, Written& written) {
  // An attempt goes back to a checkpoint, and drops the points after it.
  const Table attempts = read_(R"(
      SELECT count(first_step), CAST(strftime('%s', min(started_at)) AS INTEGER) FROM attempts
      WHERE run = ?1 AND kind = 'training')",
                               {run});
  const int64_t starts = IntegerOf(attempts.rows.at(0).at(0));
  const int64_t started = IntegerOf(attempts.rows.at(0).at(1));
  if (starts != written.starts) {
    written = Begin(run, static_cast<double>(started > 0 ? started : SecondsNow()));
    written.starts = starts;
  }
  if (written.file.empty()) return;
  AppendPoints(run, written);
  AppendResults(run, final_step, written);
}

// Without a file if the run has just left the sweep.
TensorBoardExport::Written TensorBoardExport::Begin(const std::string& run, double time) {
  const Table found = read_(
      R"(
      SELECT spec, labels, seed, parameters FROM runs WHERE sweep = ?1 AND run = ?2
      ORDER BY position)",
      {sweep_, run});
  Written written;
  if (found.rows.empty()) return written;
  const std::vector<Value>& row = found.rows.front();
  const CellLabels labels = ParseLabels(TextOf(row[1]));
  Json settings = SettingsOfRun(TextOf(row[0]), labels);
  settings.update({{"sweep", sweep_}, {"run", run}, {"parameters", IntegerOf(row[3])}});

  const fs::path& folder =
      folders_.try_emplace(run, dir_ / FolderNameOf(run, labels, IntegerOf(row[2]))).first->second;
  fs::create_directories(folder);
  written.file = NextEventFile(folder);
  written.time = time;
  AppendRecords(written.file, OpeningRecords(time, settings));
  return written;
}

void TensorBoardExport::AppendPoints(const std::string& run, Written& written) const {
  for (bool has_more = true; has_more;) {
    const Table points = read_(R"(
        SELECT step, metric, value, is_nan FROM curves WHERE run = ?1 AND step >= ?2
        ORDER BY step, metric LIMIT ?3)",
                               {run, written.step, static_cast<int64_t>(kPointsInPage)});
    std::string records;
    for (const std::vector<Value>& row : points.rows) {
      const int64_t step = IntegerOf(row[0]);
      const std::string metric = TextOf(row[1]);
      if (std::exchange(written.step, step) != step) written.at_step.clear();
      if (!written.at_step.insert(metric).second) continue;
      written.metrics.insert(metric);
      records += ScalarRecord(written.time, step, metric, ScalarOfRow(row));
    }
    AppendRecords(written.file, records);
    has_more = points.rows.size() == kPointsInPage && !records.empty();
  }
}

// A metric with a curve ends where the curve does, and any other has its final value alone.
void TensorBoardExport::AppendResults(const std::string& run, int64_t step,
                                      Written& written) const {
  if (written.starts == 0) return;
  const Table results = read_(
      "SELECT metric, value, is_nan FROM results WHERE sweep = ?1 AND run = ?2", {sweep_, run});
  // The run may have ended since its points were read.
  if (!results.rows.empty()) AppendPoints(run, written);
  std::string records;
  for (const std::vector<Value>& row : results.rows) {
    const std::string metric = TextOf(row[0]);
    if (!written.metrics.insert(metric).second) continue;
    records += ScalarRecord(written.time, std::max(step, written.step), metric, ScalarOfRow(row));
  }
  AppendRecords(written.file, records);
}

}  // namespace ablate
