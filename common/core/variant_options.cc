#include "ablate/variant_options.h"

namespace ablate {

const Json& DeclaredOptions(std::string_view variant) {
  static const Json manifest = ParseJson(
#include "variant_manifest.inc"
      , "the variant manifest");
  static const Json none = Json::object();
  for (const Json& entry : manifest) {
    if (entry.at("name").get<std::string>() == variant && entry.contains("options")) {
      return entry["options"];
    }
  }
  return none;
}

Json OptionsOf(std::string_view variant, const ModelConfig& model) {
  Json options = DeclaredOptions(variant);
  options.update(ParseJson(model.variant_options, "the variant's options"));
  return options;
}

}  // namespace ablate
