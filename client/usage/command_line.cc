#include "client/usage/command_line.h"

#include <algorithm>
#include <format>
#include <iostream>

#include "ablate/version.h"
#include "client/usage/commands.h"
#include "client/usage/completion.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate::usage {
namespace {

struct CommandGroup {
  std::string_view title;
  std::vector<Subcommand> commands;
};

using Commands = std::vector<Subcommand>;

Commands Joined(Commands first, const Commands& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<CommandGroup> Groups() {
  return {{"Sweeps and their results", Joined(SweepCommands(), ResultCommands())},
          {"Runs under way", OperationCommands()},
          {"The coordinator and its workers", ServiceCommands()},
          {"Models", Joined(ModelCommands(), EvaluationCommands())},
          {"Text", Joined(TextCommands(), DownloadCommands())},
          {"The shell", {CompletionCommand()}}};
}

Commands AllCommands() {
  Commands all;
  for (const CommandGroup& group : Groups()) all = Joined(std::move(all), group.commands);
  return all;
}

void PrintOverview() {
  std::cout << R"(ablate trains language models that differ only in their attention, and compares
them over seeds.

Usage: ablate COMMAND [ARGUMENTS]
)";
  for (const CommandGroup& group : Groups()) {
    std::cout << '\n' << group.title << ":\n";
    for (const Subcommand& command : group.commands) {
      std::cout << std::format("  {:14}{}\n", command.help.name, command.help.summary);
    }
  }
  std::cout << R"(
Examples:
  ablate run examples/quickstart.yaml
  ablate results quickstart --format csv
  ablate help results
  ablate --version

The exit code is 0 for success, 1 for a failure and 2 for bad input.
)";
}

Subcommand FindCommand(const std::string& name) {
  std::vector<std::string> names;
  for (const Subcommand& command : AllCommands()) {
    if (command.help.name == name) return command;
    names.emplace_back(command.help.name);
  }
  names.insert(names.end(), {"help", "--version"});
  const std::optional<std::string> nearest = Nearest(name, names);
  if (name.starts_with('-') && !nearest) {
    throw BadInput(
        std::format("the command comes before its options: ablate COMMAND {} ...", name));
  }
  throw BadInput(UnknownName("command", name, nearest, names));
}

bool AsksForHelp(const std::string& word) {
  return word == "help" || word == "--help" || word == "-h";
}

// The second words of the commands that have two, such as `data fetch`.
std::string ListActions(const std::string& first_word) {
  std::string list;
  for (const Subcommand& command : AllCommands()) {
    if (!command.help.name.starts_with(first_word + ' ')) continue;
    list += std::format("\n  {:14}{}", command.help.name, command.help.summary);
  }
  return list;
}

int Dispatch(std::vector<std::string> words) {
  const auto take = [&words] {
    std::string word = std::move(words.front());
    words.erase(words.begin());
    return word;
  };
  std::string name = take();
  if (const std::string actions = ListActions(name); !actions.empty()) {
    if (words.empty()) throw BadInput(std::format("`{}` needs one of:{}", name, actions));
    if (AsksForHelp(words.front())) {
      std::cout << "Commands:" << actions << '\n';
      return kExitSuccess;
    }
    name += ' ' + take();
  }
  const Subcommand command = FindCommand(name);
  Arguments arguments(command.help, std::move(words));
  return command.run(arguments);
}

}  // namespace

int RunCommandLine(const std::vector<std::string>& arguments) {
  if (std::ranges::all_of(arguments, AsksForHelp)) {
    PrintOverview();
    return kExitSuccess;
  }
  const std::string& first = arguments.front();
  if (first == "--version") {
    std::cout << "ablate " << ProductVersion() << '\n';
    return kExitSuccess;
  }
  if (first == kCompleteWord) {
    std::cout << Complete(AllCommands(), std::span(arguments).subspan(1));
    return kExitSuccess;
  }
  std::vector<std::string> words = arguments;
  if (AsksForHelp(first)) {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  return Dispatch(std::move(words));
}

}  // namespace ablate::usage
