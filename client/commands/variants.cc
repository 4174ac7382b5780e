#include <iostream>

#include "ablate/variant_options.h"
#include "ablate/variants.h"
#include "client/usage/options.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

Table Overview() {
  Table table{.columns = {"variant", "relaxes", "summary", "aliases"}};
  for (const Variant& variant : Variants()) {
    table.rows.push_back({variant.name, variant.relaxes, variant.summary, Join(variant.aliases)});
  }
  return table;
}

Table Manifest() {
  Table table{.columns = {"variant", "version", "relaxes", "summary", "aliases", "parameters",
                          "flops", "cache", "activations", "options"}};
  for (const Variant& variant : Variants()) {
    table.rows.push_back({variant.name, int64_t{variant.version}, variant.relaxes, variant.summary,
                          JsonText{DumpJson(variant.aliases)}, variant.parameters, variant.flops,
                          variant.cache, variant.activations,
                          JsonText{DumpJson(DeclaredOptions(variant.name))}});
  }
  return table;
}

constexpr CommandHelp kVariantsHelp = {
    "variants", "List the attention variants",
    "A sweep file's `variants` takes these names, and paths such as ./my_mixer.py.",
    R"(  ablate variants
  ablate variants --format json)"};

void VariantsCommand(Arguments& arguments) {
  Format format = Format::kTable;
  AddFormat(arguments, format);
  arguments.Parse();

  Print(format == Format::kTable ? Overview() : Manifest(), format, std::cout);
}

const Subcommand kVariantsCommand(Group::kModels, 5, kVariantsHelp, VariantsCommand);

}  // namespace
}  // namespace ablate
