#include <format>
#include <iostream>

#include "client/access/connection.h"
#include "client/access/names.h"
#include "client/render/text.h"
#include "client/usage/options.h"

namespace ablate {
namespace {

constexpr CommandHelp kRemoveHelp = {
    "remove", "Remove a sweep from the views, and cancel what only it wants",
    R"(Its runs keep their checkpoints and results, which submitting it again reuses.
Of runs that no other sweep has, `ablate gc` deletes the unfinished, and
`ablate gc --results` all.)",
    "  ablate remove hybrids"};

void RemoveCommand(Arguments& arguments) {
  v1::RemoveRequest request;
  Source source;
  arguments.Add(SweepName(), *request.mutable_sweep());
  AddSource(arguments, source);
  arguments.Parse();

  Connection connection(ConnectFileOf(source));
  RequireSweep(connection.reader(), request.sweep());
  const int64_t runs = connection.Ask<v1::RemoveResponse>(request, kLongCall).dropped();
  std::cout << std::format(
      "Removed sweep {}, with {}. Their results stay until `ablate gc --results`.\n",
      Printable(request.sweep()), Counted(runs, "run"));
}

const Subcommand kRemoveCommand(Group::kRuns, 8, kRemoveHelp, RemoveCommand);

}  // namespace
}  // namespace ablate
