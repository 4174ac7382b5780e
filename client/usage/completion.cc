#include "client/usage/completion.h"

#include <algorithm>
#include <format>
#include <iostream>
#include <set>

#include "client/usage/arguments.h"

namespace ablate {
namespace {

constexpr std::string_view kBashScript = R"script(_ablate() {
  local rest=${COMP_LINE:0:COMP_POINT} piece words=() line
  # Bash also splits at = and :, so join the pieces that no space divides.
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    [[ ${#words[@]} -gt 0 && $rest != [[:space:]]* ]] || words+=("")
    rest=${rest#"${rest%%[![:space:]]*}"}
    words[${#words[@]}-1]+=${rest:0:${#piece}}
    rest=${rest:${#piece}}
  done
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :files) compopt -o default ;;
      :folders) compopt -o dirnames ;;
      *) COMPREPLY+=("${line%%$'\t'*}") ;;
    esac
  done < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _ablate ablate
)script";

constexpr std::string_view kZshScript = R"script(#compdef ablate
_ablate() {
  local -a lines
  lines=(${(f)"$(${words[1]/#\~/$HOME} __complete "${(@)words[2,CURRENT-1]}" "$PREFIX" \
    2>/dev/null)"})
  compset -P 1 '--*='
  case $lines[1] in
    :files) _files ;;
    :folders) _files -/ ;;
    *) lines=("${(@)lines/$'\t'/:}") && _describe ablate lines ;;
  esac
}
if [[ $funcstack[1] == _ablate ]]; then _ablate "$@"; else compdef _ablate ablate; fi
)script";

constexpr std::string_view kFishScript = R"script(function __ablate_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -e words[1]
    set -l flag (string match -r -- '^--[^=]*=' "$word")
    set -l value (string replace -r -- '^--[^=]*=' '' "$word")
    set -l lines ($program __complete $words "$word" 2>/dev/null)
    switch "$lines[1]"
        case :files
            set lines (__fish_complete_path "$value")
        case :folders
            set lines (__fish_complete_directories "$value")
    end
    string join \n -- "$flag"$lines
end
complete -c ablate -f -a '(__ablate_complete)'
)script";

constexpr CommandHelp kCompletionHelp = {
    "completion", "Print a script that completes commands and options",
    R"(Put the line for your shell in ~/.bashrc, in ~/.zshrc after compinit, or in
~/.config/fish/config.fish. An installation has these scripts under share/.)",
    R"x(  eval "$(ablate completion bash)"
  eval "$(ablate completion zsh)"
  ablate completion fish | source)x"};

void CompletionCommand(Arguments& arguments) {
  std::string_view script;
  arguments.AddChoice("SHELL", "bash, zsh or fish", {"bash", "zsh", "fish"},
                      [&script](const std::string& shell) {
                        if (shell == "bash") script = kBashScript;
                        if (shell == "zsh") script = kZshScript;
                        if (shell == "fish") script = kFishScript;
                      });
  arguments.Parse();
  std::cout << script;
}

const Subcommand kCompletionCommand(Group::kShell, 1, kCompletionHelp, CompletionCommand);

// A line of the answer, if the candidate fits.
std::string CandidateLine(std::string_view typed, std::string_view candidate,
                          std::string_view description = "") {
  if (!candidate.starts_with(typed)) return "";
  return std::format("{}{}{}\n", candidate, description.empty() ? "" : "\t", description);
}

// The next word of each command whose name begins with `start`.
std::string CompleteCommand(std::string_view start, std::string_view typed) {
  std::string lines;
  std::set<std::string_view> seen;
  for (const Subcommand* command : AllCommands()) {
    if (!command->help.name.starts_with(start)) continue;
    const std::string_view rest = command->help.name.substr(start.size());
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (seen.insert(word).second) {
      lines += CandidateLine(typed, word, word == rest ? command->help.summary : "");
    }
  }
  return lines;
}

std::string CompleteValue(const Declaration* declaration, std::string_view typed) {
  if (declaration == nullptr) return "";
  if (declaration->value == Declaration::Value::kFile) return ":files\n";
  if (declaration->value == Declaration::Value::kFolder) return ":folders\n";
  std::string lines;
  for (const std::string& choice : declaration->choices) lines += CandidateLine(typed, choice);
  return lines;
}

const Declaration* FindFlag(const std::vector<Declaration>& declared, const std::string& flag) {
  for (const Declaration& declaration : declared) {
    if (std::ranges::count(declaration.flags, flag) > 0) return &declaration;
  }
  return nullptr;
}

const Declaration* FindPositional(const std::vector<Declaration>& declared, int index) {
  for (const Declaration& declaration : declared) {
    if (declaration.flags.empty() && (index-- == 0 || declaration.repeats)) return &declaration;
  }
  return nullptr;
}

std::string CompleteArgument(const std::vector<Declaration>& declared,
                             std::span<const std::string> given, const std::string& typed) {
  const Declaration* awaits_value = nullptr;
  bool flags_ended = false;
  int positionals = 0;
  for (const std::string& word : given) {
    if (awaits_value != nullptr) {
      awaits_value = nullptr;
    } else if (flags_ended || !word.starts_with('-')) {
      ++positionals;
    } else if (word == "--") {
      flags_ended = true;
    } else if (const Declaration* flag = FindFlag(declared, word)) {
      if (flag->value != Declaration::Value::kNone) awaits_value = flag;
    }
  }
  if (awaits_value != nullptr) return CompleteValue(awaits_value, typed);

  const Declaration* positional = FindPositional(declared, positionals);
  if (flags_ended || (positional != nullptr && !typed.starts_with('-'))) {
    return CompleteValue(positional, typed);
  }
  if (const size_t equals = typed.find('='); equals != std::string::npos) {
    return CompleteValue(FindFlag(declared, typed.substr(0, equals)), typed.substr(equals + 1));
  }
  std::string lines;
  for (const Declaration& declaration : declared) {
    if (declaration.flags.empty()) continue;
    lines += CandidateLine(typed, declaration.flags.back(), declaration.help);
  }
  return lines;
}

}  // namespace

std::string Complete(std::span<const std::string> words) {
  if (words.empty()) return "";
  const std::string& typed = words.back();
  if (words.size() == 1) {
    return CompleteCommand("", typed) +
           CandidateLine(typed, "help", "Show a command's options and examples") +
           CandidateLine(typed, "--version", "Print the version");
  }
  const bool after_help = words.front() == "help";
  std::span<const std::string> given = words.first(words.size() - 1).subspan(after_help ? 1 : 0);
  std::string name;
  while (!given.empty()) {
    name += given.front();
    given = given.subspan(1);
    for (const Subcommand* command : AllCommands()) {
      if (command->help.name != name) continue;
      return after_help ? "" : CompleteArgument(Arguments::DeclaredBy(*command), given, typed);
    }
    name += ' ';
  }
  return CompleteCommand(name, typed);
}

}  // namespace ablate
