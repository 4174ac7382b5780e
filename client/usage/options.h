#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/access/source.h"
#include "client/render/format.h"
#include "client/usage/arguments.h"
#include "common/base/error.h"

// The arguments that several commands take.
namespace ablate::usage {

Parameter Positional(const std::string& name, const std::string& help);
Parameter SweepName();
Parameter RunName();

void AddSweepFile(Arguments& arguments, std::filesystem::path& file,
                  std::vector<std::string>& overrides);
void AddConnect(Arguments& arguments, std::filesystem::path& file);
void AddSource(Arguments& arguments, Source& source);
void AddSlots(Arguments& arguments, int& slots);
void AddFormat(Arguments& arguments, Format& format);

// Parses into `options` and, unless that printed the help, runs a command that fails by throwing.
template <typename Options>
int ParseAndRun(Arguments& arguments, void (*command)(const Options&), const Options& options) {
  if (arguments.Parse()) command(options);
  return kExitSuccess;
}

// The same for a command that prints rows from a source, once its own arguments are declared.
template <typename Options>
int ParseAndPrint(Arguments& arguments, void (*command)(const Options&), Options& options) {
  AddSource(arguments, options.source);
  AddFormat(arguments, options.format);
  return ParseAndRun(arguments, command, options);
}

}  // namespace ablate::usage
