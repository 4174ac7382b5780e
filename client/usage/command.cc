#include "client/usage/command.h"

#include <algorithm>
#include <tuple>

#include "common/base/error.h"

namespace ablate {
namespace {

std::vector<const Subcommand*>& Registered() {
  static std::vector<const Subcommand*> commands;
  return commands;
}

}  // namespace

Subcommand::Subcommand(Group group, int place, const CommandHelp& help, int (*run)(Arguments&))
    : group(group), place(place), help(help), run(run) {
  Registered().push_back(this);
}

Subcommand::Subcommand(Group group, int place, const CommandHelp& help, void (*run)(Arguments&))
    : group(group), place(place), help(help), run([run](Arguments& arguments) {
        run(arguments);
        return kExitSuccess;
      }) {
  Registered().push_back(this);
}

std::vector<const Subcommand*> AllCommands() {
  std::vector<const Subcommand*> commands = Registered();
  std::ranges::sort(commands, {}, [](const Subcommand* command) {
    return std::tie(command->group, command->place, command->help.name);
  });
  return commands;
}

}  // namespace ablate
