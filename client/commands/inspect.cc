#include <iostream>

#include "client/commands/engine_call.h"
#include "client/render/note.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"

namespace ablate {
namespace {

// Each layer's indicators come together and in the same order. In JSON, NAME[0], NAME[1] and so on
// are one list.
Table ByLayer(const std::vector<Json>& indicators, Format format) {
  Table table{.columns = {"layer", "mixer"}};
  Json list;
  for (const Json& indicator : indicators) {
    const int64_t layer = indicator.at(0);
    const std::string name = indicator.at(2);
    if (table.rows.empty() || std::get<int64_t>(table.rows.back()[0]) != layer)
      table.rows.push_back({layer, indicator.at(1).get<std::string>()});
    std::vector<Value>& row = table.rows.back();
    const auto add = [&](const std::string& column, Value value) {
      if (table.rows.size() == 1) table.columns.push_back(column);
      row.push_back(std::move(value));
    };
    if (format != Format::kJson || !name.ends_with(']')) {
      add(name, NumberFromJson(indicator.at(3)));
      continue;
    }
    if (name.ends_with("[0]")) {
      add(name.substr(0, name.find('[')), {});
      list.clear();
    }
    list.push_back(indicator.at(3));
    row.back() = JsonText{DumpJson(list)};
  }
  return table;
}

constexpr CommandHelp kInspectHelp = {
    "inspect", "Measure a model's attention maps",
    R"(Prints a row for each layer that has a map: its indicators, averaged over heads
and lines, and quantiles of its scores before the softmax.)",
    R"(  ablate tokenize --tokenizer models/hybrid sample.txt > ids.jsonl
  ablate inspect models/hybrid --tokens ids.jsonl)"};

int InspectCommand(Arguments& arguments) {
  std::filesystem::path model;
  std::filesystem::path tokens;
  Format format = Format::kTable;
  EngineOptions engine;
  arguments.Add(Positional("MODEL", "A model folder"), model);
  arguments.Add({"--tokens", "FILE", "A JSON array of ids on each line", true}, tokens);
  AddFormat(arguments, format);
  AddEngineOptions(arguments, engine);
  arguments.Parse();

  std::vector<Json> indicators;
  const int code = CallEngine(
      "inspect", model, engine, {"--tokens", kEngineInput, "--tokens-name", tokens},
      ReadFile(tokens),
      [&](std::string_view line) { indicators.push_back(ParseJson(line, "the engine's output")); });
  if (code != kExitSuccess) return code;
  if (indicators.empty()) Note("No layer of this model has an attention map.");
  Print(ByLayer(indicators, format), format, std::cout);
  return kExitSuccess;
}

const Subcommand kInspectCommand(Group::kModels, 3, kInspectHelp, InspectCommand);

}  // namespace
}  // namespace ablate
