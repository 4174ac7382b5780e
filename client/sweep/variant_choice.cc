#include "client/sweep/variant_choice.h"

#include <algorithm>
#include <format>
#include <optional>

#include "ablate/variants.h"
#include "common/base/text/spelling.h"
#include "common/base/text/text_stream.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

// Every run's spec holds a copy.
constexpr size_t kMaxSourceBytes = 256 << 10;
constexpr size_t kMaxVariantNameBytes = 100;

const Variant* FindBuiltIn(std::string_view typed) {
  const std::string folded = Fold(typed);
  for (const Variant& variant : Variants()) {
    if (Fold(variant.name) == folded || std::ranges::count(variant.aliases, folded, Fold) > 0) {
      return &variant;
    }
  }
  return nullptr;
}

[[noreturn]] void FailUnknownVariant(const std::string& typed, const Location& where,
                                     const PathFinder& paths) {
  std::vector<std::string> names;
  for (const Variant& variant : Variants()) names.push_back(variant.name);
  std::optional<std::string> meant = Nearest(typed, names);
  for (const Variant& variant : Variants()) {
    if (!meant && Nearest(typed, variant.aliases)) meant = variant.name;
  }
  std::error_code ignored;
  if (std::filesystem::exists(paths.Resolve({typed + ".py", where}), ignored)) {
    meant = typed + ".py";
  } else if (typed.find('/') != typed.npos) {
    where.Fail(
        std::format("a variant of your own is a file that ends in .py, unlike {}", Quote(typed)));
  }
  where.Fail(UnknownName("variant", typed, meant, names));
}

// As Python reads it, so that saving it on another system repeats no run.
std::string ReadPythonSource(const std::filesystem::path& file) {
  TextStream stream(file);
  std::string source;
  while (stream.Read(source)) {
    if (source.size() > kMaxSourceBytes) {
      throw BadInput(std::format(
          "{} is larger than the limit of {} KiB for a variant; import the rest from a package",
          file.string(), kMaxSourceBytes >> 10));
    }
  }
  std::ranges::replace(source, '\r', '\n');
  if (Trim(source).empty()) {
    throw BadInput(file.string() + " is empty; it must define class Mixer(torch.nn.Module)");
  }
  return source;
}

VariantChoice ReadVariant(const Node& node, const PathFinder& paths) {
  const std::string typed = ReadText(node, "a variant");
  const std::string name = NameOfVariant(typed);
  if (!IsPythonPath(typed)) {
    if (FindBuiltIn(typed) == nullptr) FailUnknownVariant(typed, node.where, paths);
    return {.name = name};
  }
  const std::filesystem::path file =
      paths.FindFile({typed, node.where}, "a variant that ends in .py");
  if (name == kStandardVariant) {
    node.where.Fail(
        std::format("{} would be shown as standard, which is the baseline; rename the file, as in "
                    "my_standard.py",
                    Quote(typed)));
  }
  if (name.size() > kMaxVariantNameBytes) {
    node.where.Fail(std::format("a variant's file may have a name of at most {} bytes; rename {}",
                                kMaxVariantNameBytes, Quote(typed)));
  }
  return {.name = name, .file = file.lexically_normal(), .source = node.where.Blame([&] {
            return ReadPythonSource(file);
          })};
}

}  // namespace

bool IsPythonPath(std::string_view typed) { return typed.ends_with(".py"); }

std::string_view VariantChoice::mixer() const { return is_python() ? kPythonVariant : name; }

std::string NameOfVariant(std::string_view typed) {
  if (IsPythonPath(typed)) return std::filesystem::path(typed).stem();
  const Variant* built_in = FindBuiltIn(typed);
  return built_in ? built_in->name : std::string(typed);
}

size_t AddVariant(const Node& node, const PathFinder& paths, std::vector<VariantChoice>& variants) {
  const std::string typed = ReadText(node, "a variant");
  // A file's name may also be a spelling of a built-in variant's.
  auto namesake = std::ranges::find(variants, typed, &VariantChoice::name);
  if (namesake == variants.end())
    namesake = std::ranges::find(variants, NameOfVariant(typed), &VariantChoice::name);
  const size_t index = namesake - variants.begin();
  if (namesake == variants.end()) {
    variants.push_back(ReadVariant(node, paths));
  } else if (IsPythonPath(typed) && !namesake->is_python()) {
    *namesake = ReadVariant(node, paths);
  } else if (IsPythonPath(typed)) {
    const VariantChoice variant = ReadVariant(node, paths);
    std::error_code ignored;
    if (!std::filesystem::equivalent(namesake->file, variant.file, ignored)) {
      node.where.Fail(std::format("{} and {} would both be shown as {}; rename one of them",
                                  namesake->file, variant.file, variant.name));
    }
  }
  return index;
}

}  // namespace ablate::sweep
