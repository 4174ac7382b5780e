#include "client/usage/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <format>
#include <iostream>
#include <sstream>

#include "client/render/columns.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

constexpr const char* kHelpOfHelp = "Show this help";

// CLI11 reads a value such as "[a,b]" as a list, and gives "{}", "%%" and "++" meanings too. A
// closing NUL, which no argument can hold, keeps it from doing so to a file's name.
std::string Seal(const std::string& word) {
  const bool is_flag = word.starts_with('-');
  const bool ends_in_value = !word.empty() && (!is_flag || word.find('=') < word.size() - 1);
  return ends_in_value ? word + '\0' : word;
}

std::string Unseal(const std::string& word) { return word.substr(0, word.find('\0')); }

CLI::Option* Describe(CLI::Option* option, const Parameter& parameter) {
  return option->type_name(parameter.value_name)
      ->required(parameter.required)
      ->check([](const std::string& value) { return value.empty() ? "the value is empty" : ""; })
      ->transform(Unseal);
}

CLI::Option* AddText(CLI::App& app, const Parameter& parameter,
                     const std::function<void(const std::string&)>& take) {
  return Describe(app.add_option_function(parameter.name, take, parameter.help), parameter);
}

// CLI11's own conversion reads 010 as octal, and lets NaN through a range.
template <typename Number>
void AddInRange(CLI::App& app, const Parameter& parameter, auto& target, Number least,
                Number most) {
  AddText(app, parameter, [&target, least, most, name = parameter.name](const std::string& text) {
    const char* end = text.data() + text.size();
    Number number = 0;
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    target = number;
    if (error == std::errc() && stop == end && number >= least && number <= most) return;
    throw CLI::ValidationError(std::format("{} takes a {}number from {} to {}, not {}", name,
                                           std::is_integral_v<Number> ? "whole " : "", least, most,
                                           Quote(text)));
  });
}

// As in "--dir DIR", "SWEEP" or "INPUT...".
std::string Spelling(const CLI::Option& option) {
  if (option.get_positional()) {
    return option.get_name() + (option.get_expected_max() > 1 ? "..." : "");
  }
  return option.get_name() + (option.get_expected_min() == 0 ? "" : " " + option.get_type_name());
}

// The help's name for a value tells folders from files, and some files from other text.
Declaration::Value KindOfValue(const Parameter& parameter, bool is_path) {
  const std::string& name = parameter.value_name.empty() ? parameter.name : parameter.value_name;
  if (name == "DIR" || name == "FOLDER" || name == "MODEL") return Declaration::Value::kFolder;
  const bool is_file = is_path || name == "FILE" || name == "VARIANT";
  return is_file ? Declaration::Value::kFile : Declaration::Value::kText;
}

}  // namespace

Arguments::Arguments(const CommandHelp& help, std::vector<std::string> words)
    : help_(help), words_(std::move(words)), app_(std::make_unique<CLI::App>()) {
  app_->set_help_flag("-h,--help", kHelpOfHelp);
}

Arguments::~Arguments() = default;

int Arguments::Enter(const Subcommand& command) {
  try {
    return command.run(*this);
  } catch (const NoWork&) {
    return kExitSuccess;
  }
}

int Arguments::Run(const Subcommand& command, std::vector<std::string> words) {
  return Arguments(command.help, std::move(words)).Enter(command);
}

std::vector<Declaration> Arguments::DeclaredBy(const Subcommand& command) {
  Arguments arguments({}, {});
  arguments.only_declares_ = true;
  arguments.Enter(command);
  arguments.Declare({.name = "-h,--help", .help = kHelpOfHelp}, Declaration::Value::kNone);
  return std::move(arguments.declarations_);
}

Declaration& Arguments::Declare(const Parameter& parameter, Declaration::Value value) {
  Declaration declaration{.help = parameter.help, .value = value};
  if (parameter.name.starts_with('-')) {
    std::istringstream flags(parameter.name);
    for (std::string flag; std::getline(flags, flag, ',');) declaration.flags.push_back(flag);
  }
  return declarations_.emplace_back(std::move(declaration));
}

void Arguments::Add(const Parameter& parameter, std::string& text) {
  Declare(parameter, KindOfValue(parameter, false));
  AddText(*app_, parameter, [&text](const std::string& value) { text = value; });
}

void Arguments::Add(const Parameter& parameter, std::filesystem::path& path) {
  Declare(parameter, KindOfValue(parameter, true));
  AddText(*app_, parameter, [&path](const std::string& value) { path = value; });
}

void Arguments::Add(const Parameter& parameter, std::vector<std::string>& texts) {
  CLI::Option* option =
      Describe(app_->add_option(parameter.name, texts, parameter.help), parameter);
  option->allow_extra_args(option->get_positional());
  Declare(parameter, KindOfValue(parameter, option->get_positional())).repeats = true;
}

void Arguments::AddNumber(const Parameter& parameter, int& number, int least, int most) {
  Declare(parameter, Declaration::Value::kText);
  AddInRange(*app_, parameter, number, least, most);
}

void Arguments::AddNumber(const Parameter& parameter, double& number, double least, double most) {
  Declare(parameter, Declaration::Value::kText);
  AddInRange(*app_, parameter, number, least, most);
}

void Arguments::AddNumber(const Parameter& parameter, std::optional<double>& number, double least,
                          double most) {
  Declare(parameter, Declaration::Value::kText);
  AddInRange(*app_, parameter, number, least, most);
}

void Arguments::AddChoice(const std::string& flag, const std::string& help,
                          const std::vector<std::string>& choices,
                          const std::function<void(const std::string&)>& take,
                          const std::string& value_name) {
  const Parameter parameter{.name = flag,
                            .value_name = value_name.empty() ? Join(choices, "|") : value_name,
                            .help = help,
                            .required = !flag.starts_with('-')};
  Declare(parameter, Declaration::Value::kText).choices = choices;
  AddText(*app_, parameter, [take, flag, choices](const std::string& value) {
    const auto found = std::ranges::find(choices, Fold(value));
    if (found == choices.end()) {
      throw CLI::ValidationError(UnknownName(flag, value, Nearest(value, choices), choices));
    }
    take(*found);
  });
}

void Arguments::AddSwitch(const std::string& flag, const std::string& help, bool& on) {
  Declare({.name = flag, .help = help}, Declaration::Value::kNone);
  app_->add_flag(flag, on, help);
}

void Arguments::Parse() {
  if (only_declares_) throw NoWork();
  std::vector<std::string> reversed(words_.size());
  std::ranges::transform(words_, reversed.rbegin(), Seal);
  try {
    app_->parse(reversed);

  } catch (const CLI::CallForHelp&) {
    PrintHelp();
    throw NoWork();
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string problem = error.what();  // "FLAG: " and a count of its values.
    Refuse(problem.substr(0, problem.find(':')) + " takes one value");
  } catch (const CLI::ExtrasError&) {
    Refuse("unexpected argument " + Quote(Unseal(app_->remaining().back())));
  } catch (const CLI::ParseError& error) {
    Refuse(error.what());
  }
}

std::string Arguments::Usage() const {
  std::string usage = std::format("Usage: ablate {}", help_.name);
  for (const CLI::Option* option : app_->get_options()) {
    if (option->get_required()) {
      usage += " " + Spelling(*option);
    } else if (option->get_positional()) {
      usage += " [" + Spelling(*option) + "]";
    }
  }
  return usage + " [OPTIONS]";
}

void Arguments::PrintHelp() const {
  std::vector<std::vector<std::string>> rows;
  for (const CLI::Option* option : app_->get_options()) {
    if (option != app_->get_help_ptr()) {
      rows.push_back({"  " + Spelling(*option), option->get_description()});
    }
  }
  std::cout << std::format("{}.\n\n{}\n\n{}\n\n", help_.summary, Usage(), help_.details);
  for (const std::string& line : AlignColumns(std::move(rows), {Align::kLeft, Align::kLeft})) {
    std::cout << line << '\n';
  }
  std::cout << std::format("\nExamples:\n{}\n", help_.examples);
}

// A mistyped flag comes before the problem that CLI11 names, which is often only its consequence.
void Arguments::Refuse(std::string problem) const {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app_->get_options()) {
    if (!option->get_positional()) flags.push_back(option->get_name());
  }
  for (const std::string& word : app_->remaining()) {
    if (!word.starts_with('-') || word == "--") continue;
    const std::string flag = word.substr(0, word.find('='));
    problem = UnknownName("option", flag, Nearest(flag, flags), flags);
    break;
  }
  throw BadInput(std::format("{}\n{}\n`ablate help {}` has the options and examples.", problem,
                             Usage(), help_.name));
}

}  // namespace ablate
