#include "client/usage/command.h"

#include <algorithm>
#include <tuple>

#include "common/base/error.h"

namespace ablate {
namespace {

std::vector<const Command*>& Registered() {
  static std::vector<const Command*> commands;
  return commands;
}

}  // namespace

Command::Command(Group group, int place, const CommandHelp& help, int (*run)(Arguments&))
    : group(group), place(place), help(help), run(run) {
  Registered().push_back(this);
}

Command::Command(Group group, int place, const CommandHelp& help, void (*run)(Arguments&))
    : group(group), place(place), help(help), run([run](Arguments& arguments) {
        run(arguments);
        return kExitSuccess;
      }) {
  Registered().push_back(this);
}

std::vector<const Command*> AllCommands() {
  std::vector<const Command*> commands = Registered();
  std::ranges::sort(commands, {}, [](const Command* command) {
    return std::tie(command->group, command->place, command->help.name);
  });
  return commands;
}

}  // namespace ablate
