// What follows from the keys' rows. With ABLATE_REWRITE=1, these tests write the editor's schema
// and the manual's tables instead of comparing them.
#include "ablate/keys.h"

#include <cmath>
#include <cstdlib>
#include <format>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "client/sweep/file_keys.h"
#include "common/base/files.h"
#include "common/base/text/spelling.h"
#include "tests/sweep/fixture.h"

namespace ablate::test {
namespace {

using sweep::FileKey;
using sweep::FileKeys;
using Kind = Range::Kind;

void ExpectGenerated(const std::filesystem::path& path, const std::string& text) {
  if (std::getenv("ABLATE_REWRITE") != nullptr) WriteFileAtomically(path, text);
  EXPECT_EQ(ReadFile(path), text) << "Run this test with ABLATE_REWRITE=1 to update " << path;
}

// By their names within it. The top of the file is the section "".
std::vector<std::pair<std::string, const FileKey*>> KeysOfSection(const std::string& section) {
  std::vector<std::pair<std::string, const FileKey*>> keys;
  for (const FileKey& key : FileKeys()) {
    if (section.empty() ? key.name.find('.') == key.name.npos
                        : key.name.starts_with(section + ".")) {
      keys.emplace_back(key.name.substr(section.empty() ? 0 : section.size() + 1), &key);
    }
  }
  return keys;
}

std::string DefaultInWords(const Key& key) {
  std::string words(key.by_default.empty() ? "none" : key.by_default);
  const auto visit = [&]<typename T>(const Key& row, const T& first, const T& /*fallback*/) {
    if (row.name != key.name || !key.by_default.empty()) return;
    const bool is_number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;
    words = is_number ? std::format("{}", first) : std::format("`{}`", first);
  };
  const AttemptSpec spec;
  ForEachKey(spec.run.model, visit);
  ForEachKey(spec.run.recipe, visit);
  ForEachKey(spec.execution, visit);
  return words;
}

Strings NamesIn(const Range& range) {
  Strings names;
  names.reserve(range.choices.size());
  for (const Strings& choice : range.choices) names.push_back(choice.front());
  return names;
}

bool IsWhole(const Range& range) { return range.kind == Kind::kCount || range.kind == Kind::kSize; }

std::string RangeInWords(const Range& range) {
  if (range.kind == Kind::kFlag) return "`true`, `false`";
  if (range.kind == Kind::kChoice) return "`" + Join(NamesIn(range), "`, `") + "`";
  if (!IsWhole(range) || std::isinf(range.high))
    return IsWhole(range) || range.kind == Kind::kReal ? range.Text() : "";
  const auto bound = [](double number) {
    return number >= 1e9 ? std::format("{:.3g}", number) : WithCommas(std::llround(number));
  };
  return bound(range.low) + (range.low == range.high ? "" : " to " + bound(range.high));
}

TEST(Keys, GiveTheTablesOfTheManual) {
  const std::filesystem::path path =
      std::filesystem::path(ABLATE_SOURCE_DIR) / "docs/sweep-file.md";
  std::string page = ReadFile(path);
  Strings sections = {""};
  for (const auto& [name, key] : KeysOfSection("")) {
    if (!KeysOfSection(name).empty()) sections.push_back(name);
  }
  for (const std::string& section : sections) {
    std::string table =
        std::format("<!-- From the keys' rows: {} -->\n\n", section.empty() ? "top" : section);
    const size_t start = page.find(table);
    ASSERT_NE(start, page.npos) << "The page has no " << table;
    const size_t end = page.find("\n\n", start + table.size());
    table += "| Key | Values | Default | Meaning |\n|---|---|---|---|";
    for (const auto& [name, key] : KeysOfSection(section)) {
      table += std::format("\n| `{}` | {} | {} | {} |", name, RangeInWords(key->range),
                           DefaultInWords(*key), key->help);
    }
    page.replace(start, end - start, table);
  }
  ExpectGenerated(path, page);
}

// Numbers and names may be typed in more ways than a schema can list, so text is always taken.
nlohmann::ordered_json SchemaOfKey(const FileKey& key) {
  const Range& range = key.range;
  const std::string fallback = DefaultInWords(key);
  const std::string help =
      std::format("{}{}", key.help,
                  fallback == "none"
                      ? ""
                      : " (" + (fallback.starts_with("required") ? "" : std::string("default: ")) +
                            fallback + ")");
  nlohmann::ordered_json schema = {
      {"description", std::regex_replace(help, std::regex(R"(\[([^\]]*)\]\([^)]*\))"), "$1")}};
  if (range.kind == Kind::kSection) schema["type"] = {"object", "null"};
  if (range.kind == Kind::kFlag) schema["type"] = {"boolean", "string"};
  if (IsWhole(range) || range.kind == Kind::kReal) {
    schema["type"] = {"number", "string"};
    schema[range.excludes_low ? "exclusiveMinimum" : "minimum"] = std::llround(range.low);
    if (!std::isinf(range.high))
      schema[IsWhole(range) ? "maximum" : "exclusiveMaximum"] = std::llround(range.high);
  }
  if (key.has_other_forms) schema.erase("type");
  if (!range.choices.empty()) {
    const nlohmann::ordered_json any_name = {{{"enum", NamesIn(range)}},
                                             nlohmann::ordered_json::object()};
    schema["anyOf"] = any_name;
    if (range.kind == Kind::kOther) schema["items"] = {{"anyOf", any_name}};
  }
  return schema;
}

// A line for each key.
std::string SchemaOfSection(const std::string& section) {
  Strings lines;
  for (const auto& [name, key] : KeysOfSection(section)) {
    std::string schema = SchemaOfKey(*key).dump();
    if (section.empty() && !KeysOfSection(name).empty())
      schema.insert(schema.size() - 1, "," + SchemaOfSection(name));
    lines.push_back(std::format("\n{}\"{}\": {}", section.empty() ? "  " : "    ", name, schema));
  }
  const std::string is_open = section == "tune" ? "true" : "false";  // It takes others' keys too.
  return R"("additionalProperties":)" + is_open + R"(,"properties":{)" + Join(lines, ",") + "}";
}

TEST(Keys, GiveTheEditorsSchema) {
  Strings sections;
  for (const auto& [name, key] : KeysOfSection("")) {
    if (key->range.kind == Kind::kSection || !KeysOfSection(name).empty()) sections.push_back(name);
  }
  const std::string schema = std::format(
      R"({{"$schema":"http://json-schema.org/draft-07/schema#","title":"An ablate sweep","type":"object",
"$comment":"Written by tests/sweep/keys_test.cc. `ablate plan` has the last word on values.",
"patternProperties":{{"^({})\\.":{{}}}},{}}}
)",
      Join(sections, "|"), SchemaOfSection(""));
  EXPECT_TRUE(ParseJson(schema, "the schema")["properties"]["train"]["properties"].contains("lr"));
  ExpectGenerated(std::filesystem::path(ABLATE_SOURCE_DIR) / "examples/sweep.schema.json", schema);
}

using SpecKeyRows = SweepFixture;

// Values just beyond each end of a range.
std::vector<Json> Outside(const Range& range) {
  if (range.kind == Kind::kChoice) return {"neither"};
  if (range.kind == Kind::kFlag) return {2};
  std::vector<Json> values = {std::llround(range.low) - 2};
  if (range.excludes_low) values.emplace_back(range.low);
  if (!std::isinf(range.high))
    values.emplace_back(std::llround(range.high) + (IsWhole(range) ? 1 : 0));
  return values;
}

TEST_F(SpecKeyRows, RefuseTheSameValuesInASweepAndInASpec) {
  AttemptSpec attempt{.run = Runs(kSweep).at(0).spec, .execution = {.threads = 1, .device = "cpu"}};
  for (const Key& key : SpecKeys()) {
    const std::string name(key.name.substr(key.name.find('.') + 1));
    const std::string part = !key.decides_result             ? "/execution/"
                             : key.name.starts_with("model") ? "/run/model/"
                                                             : "/run/recipe/";
    for (const Json& value : Outside(key.range)) {
      Json json = ParseJson(Serialize(attempt), "");
      json[Json::json_pointer(part + name)] = value;
      EXPECT_THAT([&] { ParseAttemptSpec(DumpJson(json)); },
                  testing::ThrowsMessage<BadInput>(testing::HasSubstr(name)));
      if (!key.in_sweep_file) continue;
      const std::string option = std::format("{}={}", key.name, DumpJson(value));
      EXPECT_THAT(Refusal(kSweep, {option}), testing::StartsWith("--set " + option));
    }
  }
}

TEST_F(SpecKeyRows, ThatCameLaterAreInTheTextOnlyAwayFromTheirDefault) {
  const auto spec = [&](const Strings& options) { return Runs(kSweep, options).at(0).spec; };
  EXPECT_EQ(Ids(kSweep, {"model.positions=rotary", "model.qkv_bias=yes", "train.optimizer=AdamW",
                         "train.schedule=cosine", "train.decay=5", "train.eval_every=5"}),
            Ids(kSweep));
  EXPECT_THAT(Serialize(spec({"model.qk_norm=yes"})), testing::Not(testing::HasSubstr("bias")));
  EXPECT_FALSE(spec({"model.qk_norm=yes"}).model.qkv_bias);
  EXPECT_EQ(spec({"train.schedule=wsd"}).recipe.decay, 4);
  EXPECT_EQ(spec({"model.positions=none", "model.rope_theta=9"}), spec({"model.positions=none"}));
  EXPECT_EQ(Runs(kSweep, {"train.eval_every=5"}).at(0).execution.eval_every, 5);

  std::set<std::string> texts = {Serialize(spec({}))};
  for (const Strings& options : std::vector<Strings>{{"model.positions=none"},
                                                     {"model.qkv_bias=no"},
                                                     {"model.qk_norm=yes"},
                                                     {"model.qk_norm=yes", "model.qkv_bias=yes"},
                                                     {"train.optimizer=muon"},
                                                     {"train.schedule=wsd"},
                                                     {"train.schedule=wsd", "train.decay=0"}}) {
    const RunSpec changed = spec(options);
    EXPECT_TRUE(texts.insert(Serialize(changed)).second) << options.back();
    EXPECT_EQ(ParseRunSpec(Serialize(changed)), changed) << options.back();
  }
}

TEST_F(SpecKeyRows, KeepTheDecayAfterTheWarmUp) {
  EXPECT_EQ(Refusal(kSweep, {"train.schedule=wsd", "train.decay=18"}), "accepted");
  EXPECT_THAT(Refusal(kSweep, {"train.schedule=wsd", "train.decay=19"}),
              testing::StartsWith("--set train.decay=19: train.warmup (2) and train.decay (19)"));
  Plan(kSweep, {"train.decay=3"});
  EXPECT_THAT(notes, testing::HasSubstr("train.decay has no effect"));
  EXPECT_THROW(Validate(Recipe{.steps = 9, .decay = 1}), BadInput);
}

TEST_F(SpecKeyRows, TakeTheLargeValuesThatAStoredSpecMayHave) {
  RunSpec spec = Runs(kSweep).at(0).spec;
  spec.recipe.warmup = INT64_MAX;
  EXPECT_EQ(ParseRunSpec(Serialize(spec)), spec);
  const Execution execution{.micro_batch = INT64_MAX, .checkpoint_every = INT64_MAX};
  EXPECT_EQ(ParseExecution(Serialize(execution)), execution);
  EXPECT_EQ(ParseExecution(Serialize(Execution())), Execution());

  // Four times this, the default of ffn, is no int64_t.
  Json wide = ParseJson(Serialize(spec), "");
  wide["model"]["hidden"] = int64_t{1} << 62;
  EXPECT_THAT([&] { ParseRunSpec(DumpJson(wide)); },
              testing::ThrowsMessage<BadInput>(testing::HasSubstr("model.hidden is")));
}

}  // namespace
}  // namespace ablate::test
