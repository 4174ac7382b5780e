#include "client/render/labels.h"

#include <algorithm>
#include <format>
#include <vector>

#include "ablate/run_spec.h"
#include "common/base/json.h"
#include "common/rpc/status.h"
#include "common/study/labels.h"

namespace ablate {
namespace {

// Those of a model with several, in the order of their first layers, while the alphabet lasts.
std::vector<std::string> LetteredVariants(const Json& mixers) {
  std::vector<std::string> variants;
  for (const Json& mixer : mixers) {
    const auto& name = mixer.get_ref<const std::string&>();
    if (name != kStandardVariant && std::ranges::count(variants, name) == 0)
      variants.push_back(name);
  }
  variants.resize(variants.size() < 2 ? 0 : std::min<size_t>(variants.size(), 'z' - 'a' + 1));
  return variants;
}

}  // namespace

std::string ReadableBytes(double amount) {
  constexpr std::string_view kPrefixes = "kMGTPEZY";
  size_t thousands = 0;
  for (; amount >= 999.5 && thousands < kPrefixes.size(); ++thousands) amount /= 1000;
  return std::format("{:.3g} {}B", amount, thousands > 0 ? kPrefixes.substr(thousands - 1, 1) : "");
}

std::string GridLabel(std::string_view grid) {
  const Json point = ParseJson(grid, "a grid point");
  std::string label;
  for (const auto& [axis, value] : point.items()) {
    label += std::format("{}{}={}", label.empty() ? "" : " ", axis,
                         value.is_string() ? value.get<std::string>() : DumpJson(value));
  }
  return label;
}

bool IsNamedArm(std::string_view arm, std::string_view variant, std::string_view placement) {
  return !arm.empty() && arm != kBaselineArm && arm != std::format("{}/{}", variant, placement);
}

std::string SettingsLabel(std::string_view grid, std::string_view tuned) {
  const std::string point = GridLabel(grid);
  const std::string value = tuned.empty() ? "" : GridLabel(tuned);
  return point + (point.empty() || value.empty() ? "" : " ") + value;
}

std::string StatePhrase(std::string_view state) {
  if (state.empty()) return "is in no sweep now";
  if (state == "cancelled") return "was cancelled";
  return std::format("{} {}", HasEnded(state) ? "has" : "is", state);
}

std::string LayerMap(std::string_view layer_mixers) {
  const Json mixers = ParseJson(layer_mixers, "a list of mixers");
  const std::vector<std::string> lettered = LetteredVariants(mixers);
  std::string map;
  for (const Json& mixer : mixers) {
    const auto& name = mixer.get_ref<const std::string&>();
    const auto letter = std::ranges::find(lettered, name);
    if (letter != lettered.end()) {
      map += static_cast<char>('a' + (letter - lettered.begin()));
    } else {
      map += name == kStandardVariant ? 'S' : '.';
    }
  }
  return map;
}

std::string LayerMapKey(std::string_view layer_mixers) {
  std::string key;
  char letter = 'a';
  for (const std::string& name : LetteredVariants(ParseJson(layer_mixers, "a list of mixers"))) {
    key += std::format("{}{} is {}", key.empty() ? "" : ", ", letter++, name);
  }
  return key;
}

}  // namespace ablate
