// Measures a real coordinator at a tenth of its design load and at all of it, and prints a table.
// Exits with 1 if anything that was acknowledged is lost; speed is for the reader to judge.

#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <functional>
#include <string>

#include "bench/coordinator/trial.h"
#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate::bench {
namespace {

namespace fs = std::filesystem;

constexpr Load kTenth{.workers = 100, .queued_runs = 10'000};
constexpr Load kFull{.workers = 1'000, .queued_runs = 100'000};

// Beside the program, since the usual temporary folder may be in memory, where a sync is free.
class Scratch {
 public:
  Scratch() {
    std::string name = SiblingProgram("coordinator_bench.XXXXXX");
    if (mkdtemp(name.data()) == nullptr) ThrowSystemError("make", name);
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

Figures Measure(const Load& load) {
  std::fputs(std::format("{} workers, {} runs...\n", load.workers, load.queued_runs).c_str(),
             stderr);
  return RunTrial(Scratch().path(), load);
}

// The median, the 99th percentile by nearest rank, and the largest, in milliseconds.
std::string Spread(std::vector<double> seconds) {
  if (seconds.empty()) return "none";
  std::ranges::sort(seconds);
  const auto at = [&](size_t percent) {
    return 1000 * seconds[(seconds.size() * percent + 99) / 100 - 1];
  };
  return std::format("{:.1f} / {:.1f} / {:.1f} (n = {})", at(50), at(99), at(100), seconds.size());
}

std::string Ratio(auto numerator, auto denominator, int digits) {
  return std::format("{:.{}f}", static_cast<double>(numerator) / static_cast<double>(denominator),
                     digits);
}

void PrintTable(const Figures& tenth, const Figures& full) {
  std::string table =
      std::format("| | {} workers | {} workers |\n|---|---|---|\n", kTenth.workers, kFull.workers);
  const auto row = [&](std::string_view name, const auto& cell) {
    table +=
        std::format("| {} | {} | {} |\n", name, std::invoke(cell, tenth), std::invoke(cell, full));
  };
  const auto seconds = [](double Figures::* time) {
    return [time](const Figures& f) { return std::format("{:.2f}", f.*time); };
  };
  row("Queued runs, at least", &Figures::fewest_queued);
  row("Submitting them, s", seconds(&Figures::submit));
  row("Reports stored a second", [](auto& f) { return Ratio(f.reports, f.window, 0); });
  row("Points stored a second", [](auto& f) { return Ratio(f.points, f.window, 0); });
  row("Failed calls", &Figures::failed_calls);
  row("`status`, ms: median / p99 / most", [](auto& f) { return Spread(f.overviews); });
  row("`status SWEEP` with 5,000 runs, ms", [](auto& f) { return Spread(f.listings); });
  row("A freed slot's next run, ms", [](auto& f) { return Spread(f.reassignments); });
  row("Coordinator's CPU time, s a second", [](auto& f) { return Ratio(f.cpu, f.window, 2); });
  row("Coordinator's CPU time, µs a point",
      [](auto& f) { return Ratio(1e6 * f.cpu, f.points, 1); });
  row("Coordinator's peak memory, MB", [](auto& f) { return Ratio(f.peak_bytes, 1e6, 0); });
  row("SIGKILL to the next `status`, s", seconds(&Figures::until_status));
  row("SIGKILL to a report from every worker, s", seconds(&Figures::until_all_report));
  row("Points acknowledged", &Figures::acknowledged_points);
  row("Of those, missing after SIGKILL", &Figures::missing_points);
  row("Attempts lost", &Figures::lost_attempts);
  std::fputs(table.c_str(), stdout);
}

int Main() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  const Figures tenth = Measure(kTenth);
  const Figures full = Measure(kFull);
  PrintTable(tenth, full);
  const auto kept_all = [](const Figures& f) {
    return f.missing_points == 0 && f.lost_attempts == 0;
  };
  return kept_all(tenth) && kept_all(full) ? kExitSuccess : kExitFailure;
}

}  // namespace
}  // namespace ablate::bench

int main() {
  try {
    return ablate::bench::Main();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return ablate::kExitFailure;
  }
}
