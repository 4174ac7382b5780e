#include <iostream>

#include "client/usage/options.h"

namespace ablate {
namespace {

constexpr CommandHelp kQueryHelp = {
    "query", "Run read-only SQL on the results",
    R"(One SQLite statement on the views sweeps, runs, results, curves, indicators,
attempts and logs. It is read-only: it cannot change the database, attach
another or load an extension, and it is limited in time and rows.)",
    R"(  ablate query "SELECT variant, seed, state FROM runs"
  ablate query "SELECT * FROM curves WHERE metric = 'lr'" --format csv)"};

void QueryCommand(Arguments& arguments) {
  std::string sql;
  Source source;
  Format format = Format::kTable;
  arguments.Add(Positional("SQL", "One statement, in quotes"), sql);
  AddSource(arguments, source);
  AddFormat(arguments, format);
  arguments.Parse();

  Print(OpenReader(source)(sql, {}), format, std::cout);
}

const Subcommand kQueryCommand(Group::kSweeps, 8, kQueryHelp, QueryCommand);

}  // namespace
}  // namespace ablate
