#include "client/usage/command_line.h"

#include <algorithm>
#include <array>
#include <format>
#include <iostream>
#include <utility>

#include "ablate/version.h"
#include "client/usage/arguments.h"
#include "client/usage/completion.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

constexpr std::array kGroupTitles = {"Sweeps and their results",
                                     "Runs under way",
                                     "The coordinator and its workers",
                                     "Models",
                                     "Text",
                                     "The shell"};

void PrintOverview() {
  std::cout << R"(ablate trains language models that differ only in their attention, and compares
them over seeds.

Usage: ablate COMMAND [ARGUMENTS]
)";
  std::optional<Group> group;
  for (const Subcommand* command : AllCommands()) {
    if (std::exchange(group, command->group) != command->group) {
      std::cout << '\n' << kGroupTitles.at(static_cast<size_t>(command->group)) << ":\n";
    }
    std::cout << std::format("  {:14}{}\n", command->help.name, command->help.summary);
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

const Subcommand& FindCommand(const std::string& name) {
  std::vector<std::string> names;
  for (const Subcommand* command : AllCommands()) {
    if (command->help.name == name) return *command;
    names.emplace_back(command->help.name);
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
  for (const Subcommand* command : AllCommands()) {
    if (!command->help.name.starts_with(first_word + ' ')) continue;
    list += std::format("\n  {:14}{}", command->help.name, command->help.summary);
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
  return Arguments::Run(FindCommand(name), std::move(words));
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
    std::cout << Complete(std::span(arguments).subspan(1));
    return kExitSuccess;
  }
  std::vector<std::string> words = arguments;
  if (AsksForHelp(first)) {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  return Dispatch(std::move(words));
}

}  // namespace ablate
