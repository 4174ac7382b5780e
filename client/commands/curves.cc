#include <chrono>
#include <filesystem>
#include <format>
#include <string>
#include <thread>

#include "client/access/names.h"
#include "client/access/outage.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/share/tensorboard.h"
#include "client/usage/options.h"

namespace ablate {
namespace {

constexpr auto kCurvesInterval = std::chrono::seconds(1);

constexpr CommandHelp kCurvesHelp = {
    "curves", "Write a sweep's curves and settings for TensorBoard",
    R"(Each run gets one folder of events, with its settings as hyperparameters and its
metrics as scalars. Writing to the same DIR again brings it up to date.)",
    R"(  ablate curves quickstart --tensorboard boards
  ablate curves quickstart --tensorboard boards --follow)"};

void CurvesCommand(Arguments& arguments) {
  std::string sweep;
  std::filesystem::path dir;
  bool follow = false;
  Source source;
  arguments.Add(SweepName(), sweep);
  arguments.Add({"--tensorboard", "DIR", "Where to write them; TensorBoard's --logdir", true}, dir);
  arguments.AddSwitch("-f,--follow", "Writes new points until the sweep has ended", follow);
  AddSource(arguments, source);
  arguments.Parse();

  const Reader read = OpenReader(source);
  RequireSweep(read, sweep);
  TensorBoardExport events(read, sweep, dir);
  bool is_unfinished = events.CatchUp();
  if (follow && is_unfinished) Note("Writing new points until the sweep has ended.");
  for (Outage outage; follow && is_unfinished;) {
    std::this_thread::sleep_for(kCurvesInterval);
    outage.Try([&] { is_unfinished = events.CatchUp(); });
  }
  Note(std::format("Wrote the curves of {} to {}.",
                   Counted(static_cast<int64_t>(events.runs()), "run"), dir.string()));
}

const Subcommand kCurvesCommand(Group::kSweeps, 9, kCurvesHelp, CurvesCommand);

}  // namespace
}  // namespace ablate
