#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace ablate {

class Arguments;

// As shells report a command that a signal has ended: this and the signal's number.
inline constexpr int kExitSignalBase = 128;

// The sections of the overview, in their order.
enum class Group { kSweeps, kRuns, kService, kModels, kText, kShell };

struct CommandHelp {
  std::string_view name;
  std::string_view summary;   // One line of the overview.
  std::string_view details;   // Lines that fit 80 columns.
  std::string_view examples;  // Indented lines.
};

// A global constant of this type is a command of the program. Its function declares the arguments,
// calls Parse, and only then does its work. It may return an exit code; without one it has
// succeeded, unless it throws.
struct Subcommand {
  Subcommand(Group group, int place, const CommandHelp& help, int (*run)(Arguments&));
  Subcommand(Group group, int place, const CommandHelp& help, void (*run)(Arguments&));

  Group group;
  int place;  // In its group.
  CommandHelp help;
  std::function<int(Arguments&)> run;
};

// In the order of the overview.
std::vector<const Subcommand*> AllCommands();

}  // namespace ablate
