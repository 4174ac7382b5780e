#include <format>
#include <iostream>

#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/usage/options.h"
#include "common/rpc/artifacts.h"

namespace ablate {
namespace {

constexpr CommandHelp kGcHelp = {
    "gc", "Remove the files that no sweep needs any more",
    R"(Lists what it removes from the coordinator's folder, and is safe while sweeps
run. Finished runs that every sweep has dropped stay, unless --results is given.)",
    R"(  ablate gc --dry-run
  ablate gc --results)"};

void GcCommand(Arguments& arguments) {
  bool dry_run = false;
  bool results = false;
  Source source;
  Format format = Format::kTable;
  arguments.AddSwitch("--dry-run", "Only lists what would be removed", dry_run);
  arguments.AddSwitch("--results", "Also removes finished runs that no sweep has", results);
  AddSource(arguments, source);
  AddFormat(arguments, format);
  arguments.Parse();

  const Garbage garbage = RequestGarbageCollection(ReadConnectFile(ConnectFileOf(source)),
                                                   {.dry_run = dry_run, .results = results});
  Table table{.columns = {"path", "kind", "bytes"}};
  int64_t bytes = 0;
  for (const GarbageItem& item : garbage.items) {
    table.rows.push_back({item.path, item.kind, item.bytes});
    bytes += item.bytes;
  }
  if (!table.rows.empty() || format != Format::kTable) {
    Print(table, format, std::cout);
    std::cout.flush();
  }

  if (table.rows.empty()) {
    Note("There is nothing to remove.");
  } else {
    Note(std::format("{} {}, {}.", dry_run ? "Would remove" : "Removed",
                     Counted(std::ssize(table.rows), "item"),
                     ReadableBytes(static_cast<double>(bytes))));
  }
  if (garbage.spared_runs > 0) {
    Note(std::format("Kept {} that no sweep holds, {}; --results removes such runs too.",
                     Counted(garbage.spared_runs, "finished run"),
                     ReadableBytes(static_cast<double>(garbage.spared_bytes))));
  }
}

const Subcommand kGcCommand(Group::kService, 5, kGcHelp, GcCommand);

}  // namespace
}  // namespace ablate
