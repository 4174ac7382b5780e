#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/usage/command.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11 chose the name.
class App;
}  // namespace CLI

namespace ablate {

// A flag such as "--dir" with the name of its value in the help, or a positional such as "SWEEP".
struct Parameter {
  std::string name;
  std::string value_name;
  std::string help;
  bool required = false;
};

// A flag or a positional, as shell completion needs to know it.
struct Declaration {
  enum class Value { kNone, kText, kFile, kFolder };

  std::vector<std::string> flags;  // None for a positional.
  std::string help;
  Value value = Value::kText;
  std::vector<std::string> choices;
  bool repeats = false;
};

// One command's arguments. This keeps CLI11, which is slow to compile, in one file. The variables
// must outlive Parse, and keep their values where nothing is given. An empty value is refused, so
// that an unset shell variable does not select a default.
class Arguments {
 public:
  // Returns the command's exit code. Prints its help instead, if the words ask for that.
  static int Run(const Subcommand& command, std::vector<std::string> words);
  // What a command declares. It is run as far as Parse.
  static std::vector<Declaration> DeclaredBy(const Subcommand& command);

  void Add(const Parameter& parameter, std::string& text);
  void Add(const Parameter& parameter, std::filesystem::path& path);
  // A flag may then be repeated, and a positional takes all that are left.
  void Add(const Parameter& parameter, std::vector<std::string>& texts);
  void AddNumber(const Parameter& parameter, int& number, int least, int most);
  void AddNumber(const Parameter& parameter, double& number, double least, double most);
  void AddNumber(const Parameter& parameter, std::optional<double>& number, double least,
                 double most);
  // A positional choice is required. The help spells the choices out unless `value_name` is given.
  void AddChoice(const std::string& flag, const std::string& help,
                 const std::vector<std::string>& choices,
                 const std::function<void(const std::string&)>& take,
                 const std::string& value_name = "");
  void AddSwitch(const std::string& flag, const std::string& help, bool& on);

  // Throws BadInput for a mistake. Where the command is not to do its work, it leaves the command
  // by an exception that only Run and DeclaredBy catch.
  void Parse();

 private:
  struct NoWork {};

  Arguments(const CommandHelp& help, std::vector<std::string> words);
  ~Arguments();

  int Enter(const Subcommand& command);
  Declaration& Declare(const Parameter& parameter, Declaration::Value value);
  std::string Usage() const;
  void PrintHelp() const;
  [[noreturn]] void Refuse(std::string problem) const;

  CommandHelp help_;
  std::vector<std::string> words_;
  std::unique_ptr<CLI::App> app_;
  std::vector<Declaration> declarations_;
  bool only_declares_ = false;
};

}  // namespace ablate
