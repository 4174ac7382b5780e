#include "client/usage/options.h"

namespace ablate {

Parameter Positional(const std::string& name, const std::string& help) {
  return {.name = name, .help = help, .required = true};
}

Parameter SweepName() { return Positional("SWEEP", "The `name` in the sweep's file"); }
Parameter RunName() { return Positional("RUN", "A run's id, or a start of it that fits no other"); }

void AddSweepFile(Arguments& arguments, std::filesystem::path& file,
                  std::vector<std::string>& overrides) {
  arguments.Add(Positional("FILE", "The sweep file, in YAML"), file);
  arguments.Add({"--set", "KEY=VALUE", "Overrides a setting; may be repeated"}, overrides);
}

void AddConnect(Arguments& arguments, std::filesystem::path& file) {
  arguments.Add({"--connect", "FILE", "A connect file; by default ABLATE_CONNECT"}, file);
}

void AddSource(Arguments& arguments, Source& source) {
  AddConnect(arguments, source.connect_file);
  arguments.Add({"--dir", "DIR", "Or a coordinator's folder; else ./ablate-runs"}, source.dir);
}

void AddSlots(Arguments& arguments, int& slots) {
  constexpr int kMaxSlots = 1024;
  arguments.AddNumber({"--slots", "N", "Ranks at a time; by default as the hardware allows"}, slots,
                      1, kMaxSlots);
}

void AddFormat(Arguments& arguments, Format& format) {
  arguments.AddChoice("--format", "The form of the output; table by default",
                      {"table", "json", "csv"}, [&format](const std::string& name) {
                        if (name == "json") format = Format::kJson;
                        if (name == "csv") format = Format::kCsv;
                      });
}

void AddReplace(Arguments& arguments, bool& replace) {
  arguments.AddSwitch("--replace", "Takes over this sweep from another user or file", replace);
}

}  // namespace ablate
