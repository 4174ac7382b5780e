#include "client/data/tokenizer/tokenizer_file.h"

#include <algorithm>
#include <array>
#include <format>
#include <optional>
#include <utility>

#include "ablate/probes.h"
#include "ablate/token_shard.h"
#include "client/data/tokenizer/byte_alphabet.h"
#include "client/data/tokenizer/json_fields.h"
#include "client/data/tokenizer/tokenizer_config.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;
using Ids = std::unordered_map<std::string, int32_t>;

constexpr uint64_t kMaxFileBytes = uint64_t{256} << 20;
constexpr int64_t kMaxId = (1 << 24) - 1;
constexpr size_t kMaxSplitRules = 64;
constexpr size_t kMaxAddedTokenBytes = 1024;

// The steps of a normalizer or pre-tokenizer, with every Sequence opened.
void Flatten(const Json& step, const char* key, std::vector<const Json*>& steps) {
  if (MemberOf(step, "type") == "Sequence") {
    for (const Json& inner : ListOf(step, key)) Flatten(inner, key, steps);
  } else if (!step.is_null()) {
    steps.push_back(&step);
  }
}

// No order of these steps changes what NFC does.
Normalizer ParseNormalizer(const Json& normalizer) {
  std::vector<const Json*> steps;
  Flatten(normalizer, "normalizers", steps);
  Normalizer result;
  for (const Json* step : steps) {
    const Json& type = MemberOf(*step, "type");
    const Json& prefix = MemberOf(*step, "prepend");
    if (type == "NFC") {
      result.nfc = true;
    } else if (type == "Prepend" && (prefix == " " || prefix == Json(kSpaceMarkText))) {
      result.prefix.insert(0, prefix.get<std::string>());
    } else if (type == "Replace" && MemberOf(MemberOf(*step, "pattern"), "String") == " " &&
               MemberOf(*step, "content") == Json(kSpaceMarkText)) {
      result.marks_spaces = true;
      AppendWithSpaceMarks(std::exchange(result.prefix, {}), result.prefix);
    } else {
      RefuseFeature("the normalizer " + QuoteJson(type),
                    "only NFC is, and Prepend and Replace as Llama 2 has them for spaces");
    }
  }
  return result;
}

SplitRule ParseSplit(const Json& split) {
  constexpr auto kBehaviors = std::to_array<std::pair<const char*, SplitBehavior>>(
      {{"Isolated", SplitBehavior::kIsolated},
       {"Removed", SplitBehavior::kRemoved},
       {"Contiguous", SplitBehavior::kContiguous},
       {"MergedWithPrevious", SplitBehavior::kMergedWithPrevious},
       {"MergedWithNext", SplitBehavior::kMergedWithNext}});
  const Json& pattern = split.at("pattern");
  for (const auto& [name, behavior] : kBehaviors) {
    if (split.at("behavior") != name) continue;
    const bool invert = FlagOf(split, "invert");
    if (!pattern.contains("Regex")) {
      return {Pattern::FromLiteral(pattern.at("String").get<std::string>()), behavior, invert};
    }
    const auto regex = pattern.at("Regex").get<std::string>();
    const bool matches_are_words =
        behavior == SplitBehavior::kIsolated || (behavior == SplitBehavior::kRemoved && invert);
    return {Pattern::FromRegex(regex), behavior, invert,
            matches_are_words && IsKnownWordPattern(regex)};
  }
  RefuseFeature("the Split behavior " + QuoteJson(split.at("behavior")), "check its spelling");
}

void ParseMetaspace(const Json& step, PreTokenizer& result) {
  using Prefix = PreTokenizer::Prefix;
  if (step.at("replacement") != Json(kSpaceMarkText)) {
    RefuseFeature("the Metaspace replacement " + QuoteJson(step.at("replacement")),
                  "only U+2581 is");
  }
  result.metaspace = true;
  result.splits = FlagOf(step, "split", true);
  const Json& scheme = MemberOf(step, "prepend_scheme");
  if (scheme == "never" || !FlagOf(step, "add_prefix_space", true)) {
    result.prefix = Prefix::kNever;
  } else if (scheme == "first") {
    result.prefix = Prefix::kFirst;
  } else if (scheme == "always" || scheme.is_null()) {
    result.prefix = Prefix::kAlways;
  } else {
    RefuseFeature("the prepend_scheme " + QuoteJson(scheme), "check its spelling");
  }
}

// Returns whether it ends in ByteLevel.
bool ParsePreTokenizer(const Json& pre_tokenizer, PreTokenizer& result) {
  std::vector<const Json*> steps;
  Flatten(pre_tokenizer, "pretokenizers", steps);
  if (steps.size() > kMaxSplitRules) {
    RefuseFeature("so long a Sequence",
                  std::format("the limit is {} pre-tokenizers", kMaxSplitRules));
  }
  bool byte_level = false;
  for (const Json* step : steps) {
    const Json& type = MemberOf(*step, "type");
    if (byte_level || result.metaspace) {
      const char* last = byte_level ? "ByteLevel" : "Metaspace";
      RefuseFeature(std::format("the pre-tokenizer {} after {}", QuoteJson(type), last),
                    std::format("{} must be the last", last));
    } else if (type == "ByteLevel") {
      byte_level = true;
      if (FlagOf(*step, "add_prefix_space")) result.prefix = PreTokenizer::Prefix::kAlways;
      result.splits = FlagOf(*step, "use_regex", true);
    } else if (type == "Metaspace") {
      ParseMetaspace(*step, result);
    } else if (type == "Digits") {
      const bool individual = FlagOf(*step, "individual_digits");
      result.rules.push_back(
          {.behavior = individual ? SplitBehavior::kIsolated : SplitBehavior::kContiguous});
    } else if (type == "Split") {
      result.rules.push_back(ParseSplit(*step));
    } else {
      RefuseFeature("the pre-tokenizer " + QuoteJson(type),
                    "only Split, Digits, ByteLevel and Metaspace are");
    }
  }
  return byte_level;
}

void CheckSettings(const Json& root) {
  const Json& model = MemberOf(root, "model");
  if (!model.is_object()) throw BadInput("not a Hugging Face tokenizer.json: it has no \"model\"");
  // Early files name no type.
  const Json type = model.value("type", Json(model.contains("merges") ? "BPE" : "without merges"));
  if (type != "BPE") RefuseFeature("the model " + QuoteJson(type), "use a BPE tokenizer");
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const Json unset = Json::array({nullptr, false, 0, ""});
    const bool off = std::find(unset.begin(), unset.end(), MemberOf(model, key)) != unset.end();
    if (!off)
      RefuseFeature(std::format("the BPE option \"{}\"", key), "use a tokenizer without it");
  }
}

Ids ParseVocabulary(const Json& vocabulary) {
  if (!vocabulary.is_object() || vocabulary.empty()) {
    throw BadInput("\"vocab\" must map tokens to ids");
  }
  Ids ids(vocabulary.size());
  for (const auto& [token, id] : vocabulary.get_ref<const Json::object_t&>()) {
    if (!id.is_number_unsigned() || id.get<uint64_t>() > kMaxId) {
      throw BadInput(std::format("the id of {} is {}, but must be a whole number from 0 to {}",
                                 QuoteJson(token), QuoteJson(id), kMaxId));
    }
    ids.emplace(token, id.get<int32_t>());
  }
  return ids;
}

// Either "LEFT RIGHT" or ["LEFT", "RIGHT"].
std::pair<std::string, std::string> ParseMerge(const Json& merge) {
  if (merge.is_array() && merge.size() == 2) {
    return {merge[0].get<std::string>(), merge[1].get<std::string>()};
  }
  const std::string text = merge.is_string() ? merge.get<std::string>() : "";
  if (std::ranges::count(text, ' ') != 1) {
    throw BadInput(std::format("the merge {} is not a pair of tokens", QuoteJson(merge)));
  }
  return {text.substr(0, text.find(' ')), text.substr(text.find(' ') + 1)};
}

// The ids that a word starts as.
void ParseAlphabet(const Ids& ids, bool byte_fallback, BpeModel& model) {
  model.byte_ids.fill(BpeModel::kNoId);
  if (model.of_characters) {
    for (const auto& [token, id] : ids) {
      if (token.empty() || CharacterAt(token, 0).size < token.size()) continue;
      model.character_ids[CharacterAt(token, 0).code] = id;
    }
    if (!byte_fallback) return;
  }
  for (size_t byte = 0; byte < model.byte_ids.size(); ++byte) {
    const auto found =
        ids.find(model.of_characters ? std::format("<0x{:02X}>", byte)
                                     : SpellBytes(std::string(1, static_cast<char>(byte))));
    if (found != ids.end()) model.byte_ids[byte] = found->second;
  }
}

void ParseMerges(const Json& merges, const Ids& ids, BpeModel& model) {
  const auto id_of = [&](const std::string& token) {
    const auto found = ids.find(token);
    if (found != ids.end()) return found->second;
    throw BadInput(std::format("a merge needs {}, which is not in \"vocab\"", QuoteJson(token)));
  };
  // The name of a token that stands for a byte does not say what it is next to.
  const auto is_spelled = [&](const std::string& token) {
    return !token.empty() && !(model.of_characters && token.starts_with("<0x"));
  };
  model.merges.reserve(2 * merges.size());  // Sparse, because most look-ups find nothing.
  model.seams.emplace();
  int32_t rank = 0;
  for (const Json& merge : merges) {
    if (merge.is_string() && merge.get_ref<const std::string&>().starts_with("#version")) continue;
    const auto [left, right] = ParseMerge(merge);
    model.merges[PairKey(id_of(left), id_of(right))] = {rank++, id_of(left + right)};
    if (!is_spelled(left) || !is_spelled(right)) model.seams.reset();
    if (!model.seams) continue;
    model.seams->insert(PairKey(static_cast<int32_t>(CharacterBefore(left, left.size()).code),
                                static_cast<int32_t>(CharacterAt(right, 0).code)));
  }
}

BpeModel ParseModel(const Json& json, const Ids& ids, bool byte_level, UnknownToken unknown) {
  BpeModel model;
  model.of_characters = !byte_level;
  const bool byte_fallback = FlagOf(json, "byte_fallback");
  ParseAlphabet(ids, byte_fallback, model);
  ParseMerges(ListOf(json, "merges"), ids, model);
  const Json& name = MemberOf(json, "unk_token");
  if (unknown == UnknownToken::kAllowed && !name.is_null() && !byte_fallback &&
      std::ranges::count(model.byte_ids, BpeModel::kNoId) > 0) {
    const auto found = ids.find(name.get<std::string>());
    if (found != ids.end()) model.unknown_id = found->second;
  }
  model.fuse_unknown = FlagOf(json, "fuse_unk");
  if (FlagOf(json, "ignore_merges")) {
    for (const auto& [token, id] : ids) {
      const std::optional<std::string> bytes = byte_level ? BytesOfToken(token) : token;
      if (bytes) model.whole_words.emplace(*bytes, id);
    }
  }
  if (model.unknown_id || !model.whole_words.empty()) model.seams.reset();
  return model;
}

// As the `tokenizers` library does, this numbers new tokens in order and ignores their "id".
std::vector<AddedToken> ParseAddedTokens(const Json& list, Ids& ids) {
  std::vector<AddedToken> tokens;
  auto next_id = static_cast<int32_t>(ids.size());
  for (const Json& token : list) {
    const auto content = token.at("content").get<std::string>();
    if (content.empty()) continue;
    if (content.size() > kMaxAddedTokenBytes) {
      RefuseFeature("the added token " + QuoteJson(content),
                    std::format("the limit is {} bytes", kMaxAddedTokenBytes));
    }
    const int32_t id = ids.try_emplace(content, next_id).first->second;
    next_id = std::max(next_id, id + 1);
    tokens.push_back({content, id, FlagOf(token, "single_word"), FlagOf(token, "lstrip"),
                      FlagOf(token, "rstrip"),
                      FlagOf(token, "normalized", !FlagOf(token, "special"))});
  }
  return tokens;
}

void RefuseModelOfProbe(const fs::path& dir) {
  std::error_code ignored;
  const fs::path config = dir / "config.json";
  if (!fs::is_regular_file(config, ignored)) return;
  const Json json = Json::parse(ReadFile(config), nullptr, /*allow_exceptions=*/false);
  if (!json.contains(kProbeConfigKey)) return;
  throw BadInput(std::format(
      "{}: this model was trained on a probe, so it has no tokenizer and knows no text; `ablate "
      "score` and `ablate inspect` take its ids",
      dir.string()));
}

}  // namespace

TokenizerFile ReadTokenizerFile(const fs::path& path) {
  std::error_code ignored;
  TokenizerFile file{fs::is_directory(path, ignored) ? path / kTokenizerFile : path};
  if (!fs::exists(file.path, ignored)) RefuseModelOfProbe(file.path.parent_path());
  if (file.path != path && !fs::exists(file.path, ignored)) {
    throw BadInput(std::format(
        "{}: it has no {}; transformers writes one with AutoTokenizer's save_pretrained",
        path.string(), kTokenizerFile));
  }
  file.json = ReadFile(file.path, kMaxFileBytes);
  if (file.json.starts_with(kByteOrderMark)) file.json.erase(0, kByteOrderMark.size());
  std::erase(file.json, '\r');  // In JSON it can only be white space.
  FoldInConfiguration(file.path, file.json);
  return file;
}

Tokenizer LoadTokenizer(const TokenizerFile& file, UnknownToken unknown) {
  const Json root = ParseJson(file.json, file.path.string());
  return ReadingJson(file.path.string(), kTokenizerFile, [&] {
    CheckSettings(root);
    Tokenizer::Parts parts;
    parts.normalizer = ParseNormalizer(MemberOf(root, "normalizer"));
    const bool byte_level = ParsePreTokenizer(MemberOf(root, "pre_tokenizer"), parts.pre_tokenizer);
    // To the library, the piece after such a prefix would be the first too.
    if (!parts.normalizer.prefix.empty() && !parts.pre_tokenizer.rules.empty() &&
        parts.pre_tokenizer.prefix == PreTokenizer::Prefix::kFirst) {
      RefuseFeature("the prepend_scheme \"first\" after Prepend and a split",
                    "use only one of the two");
    }
    parts.ids = ParseVocabulary(MemberOf(root.at("model"), "vocab"));
    parts.model = ParseModel(root.at("model"), parts.ids, byte_level, unknown);
    parts.added_tokens = ParseAddedTokens(ListOf(root, "added_tokens"), parts.ids);
    return Tokenizer(std::move(parts));
  });
}

std::string TokenizerJson(const Merges& merges) {
  Json root = Json::parse(R"({
    "version": "1.0", "truncation": null, "padding": null,
    "normalizer": null, "post_processor": null,
    "added_tokens": [{"id": 0, "special": true, "normalized": false,
                      "single_word": false, "lstrip": false, "rstrip": false}],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true,
                      "use_regex": true},
    "model": {"type": "BPE", "dropout": null, "unk_token": null, "vocab": {}, "merges": []}
  })");
  root["added_tokens"][0]["content"] = kEndOfText;
  root["decoder"] = root["pre_tokenizer"];
  Json& vocabulary = root["model"]["vocab"];
  const auto add = [&](std::string_view bytes) {
    vocabulary.emplace(SpellBytes(bytes), vocabulary.size());
  };
  add(kEndOfText);
  for (int byte = 0; byte < 256; ++byte) add(std::string(1, static_cast<char>(byte)));
  for (const auto& [left, right] : merges) {
    add(left + right);
    root["model"]["merges"].push_back(SpellBytes(left) + " " + SpellBytes(right));
  }
  return DumpJson(root, 1) + "\n";
}

std::string ConfiguredEndOfText(const fs::path& tokenizer_path) {
  return ConfiguredToken(tokenizer_path, "eos_token");
}

std::string ChooseEndOfText(const Tokenizer& tokenizer, const fs::path& tokenizer_path,
                            const std::string& configured) {
  const fs::path config = tokenizer_path.parent_path() / kTokenizerConfigFile;
  if (!configured.empty()) {
    if (tokenizer.IdOf(configured)) return configured;
    throw BadInput(std::format("{}: \"eos_token\" is {}, which is not a token of {}",
                               config.string(), QuoteJson(configured), tokenizer_path.string()));
  }
  for (const char* name : {"<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[EOS]"}) {
    if (tokenizer.IdOf(name)) return name;
  }
  throw BadInput(std::format(
      "{}: cannot tell which is the end-of-text token; name it in {}: {{\"eos_token\": \"TOKEN\"}}",
      tokenizer_path.string(), config.string()));
}

std::string TokenizerConfigJson(const std::string& end_of_text) {
  // Beside a qwen2 model, transformers 5 ignores the class and cuts words in Qwen's way, unless
  // there is an auto_map. It takes the built-in class then, and loads no code.
  const Json classes = Json::array({nullptr, "transformers.PreTrainedTokenizerFast"});
  const Json config = {{"tokenizer_class", "PreTrainedTokenizerFast"},
                       {"auto_map", {{"AutoTokenizer", classes}}},
                       {"eos_token", end_of_text},
                       {"clean_up_tokenization_spaces", false},
                       {"model_input_names", {"input_ids", "attention_mask"}}};
  return DumpJson(config, 1) + "\n";
}

}  // namespace ablate
