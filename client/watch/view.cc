#include "client/watch/view.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "client/watch/grid.h"

namespace ablate::watch {
namespace {

constexpr std::string_view kLegend =
    "cells: progress, seeds that succeeded, mean val_loss or ~train_loss";
// A gap, a heading, a row, and a line that says how many more there are.
constexpr size_t kLeastSectionHeight = 4;

// Lines that stand together, after a gap. The first is a heading.
struct Section {
  std::vector<Line> lines;
  size_t share = 1;   // Of the room that is left; 0 for what comes before all else.
  size_t height = 0;  // With the gap.
};

Section SummarySection(const Sweep& sweep, size_t width) {
  const v1::SweepStatus& progress = sweep.progress;
  double speed = 0;
  for (const v1::RunStatus& run : progress.runs()) speed += run.tokens_per_second();
  const bool has_speed = std::isfinite(speed) && speed > 0;
  Section section{.share = 0};
  section.lines = {{Headline(progress, sweep.time_left, width), Style::kHeading},
                   {StateCounts(progress) + (has_speed ? "; " + SpeedLabel(speed) : "")}};
  if (std::string obstacle = Obstacle(progress); !obstacle.empty()) {
    section.lines.push_back({std::move(obstacle), Style::kTrouble});
  }
  return section;
}

Section Grid(const Sweep& sweep, size_t width) {
  Section section{.lines = GridLines(sweep, width), .share = 3};
  const bool validates = std::ranges::any_of(sweep.grid.runs(), &v1::LiveRun::has_val_loss);
  const std::string legend = std::format("{}{}", kLegend, validates ? " (v: so far)" : "");
  if (width >= legend.size()) section.lines.push_back({legend, Style::kFaint});
  return section;
}

Section Listed(std::string heading, const std::vector<std::string>& rows, Style style) {
  Section section;
  if (!rows.empty()) section.lines.push_back({std::move(heading), Style::kHeading});
  for (const std::string& row : rows) section.lines.push_back({row, style});
  return section;
}

// Such as "GPU 87%, 40 GB of 80 GB", over those that the driver tells of.
std::string GpuLabel(const v1::WatchedWorker& worker) {
  double busy = 0;
  double measured = 0;
  double used = 0;
  double size = 0;
  for (const v1::Gpu& gpu : worker.gpus()) {
    busy += gpu.utilization();
    measured += gpu.has_utilization() ? 1 : 0;
    used += static_cast<double>(gpu.memory_used_bytes());
    size += static_cast<double>(gpu.memory_size_bytes());
  }
  std::string label = measured > 0 ? std::format("GPU {:.0f}%", 100 * busy / measured) : "";
  if (size == 0) return label;
  return std::format("{}{}{} of {}", label, label.empty() ? "" : ", ", ReadableBytes(used),
                     ReadableBytes(size));
}

Section Workers(std::vector<v1::WatchedWorker> workers, size_t width) {
  if (workers.empty()) return {.lines = {{"No worker is connected.", Style::kFaint}}};
  // Those that need attention are the last to be left out.
  std::ranges::stable_partition(
      workers, [](const v1::WatchedWorker& each) { return each.state() != "ready"; });
  int64_t busy = 0;
  int64_t slots = 0;
  std::vector<std::vector<std::string>> rows;
  for (const v1::WatchedWorker& worker : workers) {
    busy += worker.busy_slots();
    slots += std::max(worker.slots(), worker.busy_slots());
    rows.push_back({Truncate("  " + Printable(worker.name()), width / 2), worker.state(),
                    std::format("{}/{}", worker.busy_slots(), worker.slots()), worker.device(),
                    GpuLabel(worker)});
  }
  using enum Align;
  return Listed(std::format("{}, {} of {} busy", Counted(std::ssize(workers), "worker"), busy,
                            Counted(slots, "slot")),
                AlignColumns(std::move(rows), {kLeft, kLeft, kRight, kLeft, kLeft}), Style::kPlain);
}

Section Failures(const std::vector<Sweep>& sweeps) {
  std::vector<const v1::Failure*> failures;
  for (const Sweep& sweep : sweeps) {
    for (const v1::Failure& failure : sweep.grid.failures()) {
      const auto same = [&](const v1::Failure* other) {
        return other->run() == failure.run() && other->attempt() == failure.attempt();
      };
      if (std::ranges::none_of(failures, same)) failures.push_back(&failure);
    }
  }
  std::ranges::stable_sort(failures, {}, &v1::Failure::age_seconds);
  std::vector<std::string> rows;
  rows.reserve(failures.size());
  for (const v1::Failure* failure : failures) {
    rows.push_back(std::format("  {} ago: {}", DurationLabel(Seconds(failure->age_seconds())),
                               DescribeFailure(*failure)));
  }
  return Listed("Recent failures", rows, Style::kTrouble);
}

std::vector<Section> Sections(const Picture& picture, size_t width) {
  std::vector<Section> sections;
  if (!picture.trouble.empty()) sections.push_back({{{picture.trouble, Style::kTrouble}}, 0});
  for (const std::string& notice : picture.notices) {
    sections.push_back({{{notice, Style::kTrouble}}, 0});
  }
  if (picture.sweeps.empty() && picture.trouble.empty()) {
    sections.push_back({{{"There are no sweeps yet; `ablate submit` adds one."}}, 0});
  }
  for (const Sweep& sweep : picture.sweeps) {
    sections.push_back(SummarySection(sweep, width));
    sections.push_back(Grid(sweep, width));
    const auto running = RunningLines(sweep.progress, width, sweep.progress.runs_size());
    sections.push_back(Listed("Running", running, Style::kPlain));
  }
  if (picture.workers) sections.push_back(Workers(*picture.workers, width));
  sections.push_back(Failures(picture.sweeps));
  std::erase_if(sections, [](const Section& section) { return section.lines.empty(); });
  return sections;
}

// First the summaries, then a little of each other section, and the rest by their shares.
void ShareHeight(std::vector<Section>& sections, size_t room) {
  const auto give = [&](Section& section, size_t lines) {
    lines = std::min({lines, room, section.lines.size() + 1 - section.height});
    section.height += lines;
    room -= lines;
    return lines > 0;
  };
  for (Section& section : sections) {
    if (section.share == 0) give(section, room);
  }
  for (Section& section : sections) {
    const size_t least = std::min(kLeastSectionHeight, section.lines.size() + 1);
    if (section.share > 0 && least <= room) give(section, least);
  }
  for (bool grew = true; grew;) {
    grew = false;
    for (Section& section : sections) grew |= section.height > 0 && give(section, section.share);
  }
}

// The section within its height. It starts at the work under way if that would be left out.
std::vector<Line> Shortened(Section section) {
  std::vector<Line>& all = section.lines;
  const size_t height = section.height - 1;
  if (all.size() > height && all.back().style == Style::kFaint) all.pop_back();
  if (all.size() <= height || section.share == 0) {
    all.resize(std::min(all.size(), height));
    return all;
  }
  const size_t shown = height - 2;
  const auto busy = static_cast<size_t>(std::ranges::find_if(all, &Line::at_work) - all.begin());
  size_t first = busy == all.size() || busy < shown ? 1 : std::min(busy, all.size() - shown);
  size_t heading = first;
  while (all[heading].style != Style::kHeading) --heading;
  if (heading == first) ++first;
  const size_t end = std::min(first + shown, all.size());
  std::vector<Line> lines = {all[heading]};
  for (size_t i = first; i < end; ++i) lines.push_back(all[i]);
  lines.push_back({std::format("  and {} more", all.size() - lines.size()), Style::kFaint});
  return lines;
}

}  // namespace

std::vector<Line> Render(const Picture& picture, WindowSize window) {
  std::vector<Section> sections = Sections(picture, window.columns);
  ShareHeight(sections, window.rows + 1);  // The first needs no gap.
  std::vector<Line> lines;
  for (Section& section : sections) {
    if (section.height < 2) continue;
    if (!lines.empty()) lines.emplace_back();
    for (Line& line : Shortened(std::move(section))) {
      lines.push_back({Truncate(Printable(line.text), window.columns), line.style});
    }
  }
  return lines;
}

std::string DescribeFailure(const v1::Failure& failure) {
  const std::string cause = failure.message().substr(0, failure.message().find('\n'));
  return Printable(std::format("{} ({}) {}{}{}", failure.run().substr(0, 8), RunLabel(failure),
                               failure.outcome(), cause.empty() ? "" : ": ", cause));
}

}  // namespace ablate::watch
