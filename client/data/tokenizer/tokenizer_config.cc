#include "client/data/tokenizer/tokenizer_config.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <format>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "ablate/token_shard.h"
#include "client/data/tokenizer/json_fields.h"
#include "client/data/tokenizer/normalizer.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNumberedTokens = "added_tokens_decoder";
constexpr const char* kExtraTokens = "extra_special_tokens";
constexpr const char* kOlderExtraTokens = "additional_special_tokens";
// In the order in which new ones get their ids.
constexpr auto kTokenRoles = std::to_array<const char*>(
    {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"});

constexpr std::string_view kTokenizerClassSource =
    R"("""For `trust_remote_code=True`: the tokenizer of tokenizer.json, as it is."""

from transformers import PreTrainedTokenizerFast


class AblateTokenizer(PreTrainedTokenizerFast):
    pass
)";

// The classes that have a say in the ids, with the tokens that they take unless told otherwise.
const Json& ClassDefaults() {
  static const Json defaults = Json::parse(R"({
    "LlamaTokenizer": {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
    "GPT2Tokenizer": {"bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>",
                      "unk_token": "<|endoftext|>"},
    "GPTNeoXTokenizer": {"bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>",
                         "unk_token": "<|endoftext|>", "pad_token": "<|padding|>"},
    "Qwen2Tokenizer": {"eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>",
                       "pad_token": "<|endoftext|>"}})");
  return defaults;
}

// A token is written as its content, or as an object with that and its flags.
Json ContentOf(const Json& token) { return token.is_object() ? MemberOf(token, "content") : token; }

// As an entry of "added_tokens", but for its id.
Json AsAddedToken(const Json& token, bool special) {
  if (!ContentOf(token).is_string()) throw BadInput(QuoteJson(token) + " is not a token");
  special = special || FlagOf(token, "special");
  return {{"content", ContentOf(token)},
          {"special", special},
          {"normalized", FlagOf(token, "normalized", !special)},
          {"single_word", FlagOf(token, "single_word")},
          {"lstrip", FlagOf(token, "lstrip")},
          {"rstrip", FlagOf(token, "rstrip")}};
}

// What the files of a folder say together.
class Configuration {
 public:
  explicit Configuration(const fs::path& dir) : dir_(dir), settings_(Read(kTokenizerConfigFile)) {
    RenameOlderExtraTokens();
    TakeNamedExtraTokens();
    // Only versions from before that key wrote the other two files to be read.
    if (!settings_.contains(kNumberedTokens)) {
      MergeSpecialTokens(Read("special_tokens_map.json"));
      older_numbered_ = Read("added_tokens.json");
    }
    if (const Json& name = MemberOf(settings_, "tokenizer_class"); name.is_string()) {
      class_ = name.get<std::string>();
      if (class_.ends_with("Fast")) class_.resize(class_.size() - 4);
      for (const auto& [role, token] : MemberOf(ClassDefaults(), class_.c_str()).items()) {
        settings_.emplace(role, token);
      }
    }
  }

  bool empty() const { return text_.empty(); }
  const Json& settings() const { return settings_; }
  const std::string& tokenizer_class() const { return class_; }

  // Those that the files list with ids, in the order of these. The ids themselves do not count.
  std::vector<Json> NumberedTokens(const Json& own) const {
    std::map<int64_t, Json> by_id;
    for (const auto& [key, token] : MemberOf(settings_, kNumberedTokens).items()) {
      int64_t id = 0;
      if (std::from_chars(key.data(), key.data() + key.size(), id).ec != std::errc()) {
        throw BadInput(std::format("{} in \"{}\" is not an id", QuoteJson(key), kNumberedTokens));
      }
      by_id[id] = AsAddedToken(token, false);
    }
    const std::vector<Json> special = SpecialTokens(/*all=*/false);
    for (const auto& [content, id] : older_numbered_.items()) {
      const bool is_special = std::ranges::count(special, Json(content), ContentOf) > 0;
      by_id[id.get<int64_t>()] = AsAddedToken(content, is_special);
    }
    if (!older_numbered_.empty()) {
      for (const Json& token : own) by_id.erase(token.at("id").get<int64_t>());
    }
    std::vector<Json> tokens;
    tokens.reserve(by_id.size());
    for (const auto& [id, token] : by_id) tokens.push_back(token);
    return tokens;
  }

  // Those with a role, then those under names of the model's own, and then the extra ones. Without
  // `all`, only those that count as special in added_tokens.json.
  std::vector<Json> SpecialTokens(bool all) const {
    std::vector<Json> tokens;
    for (const char* role : kTokenRoles) {
      if (!MemberOf(settings_, role).is_null()) tokens.push_back(MemberOf(settings_, role));
    }
    if (all) {
      Json named = Json::object();
      for (const auto& [key, token] : settings_.items()) {
        if (key.ends_with("_token") && ContentOf(token).is_string()) named[key] = token;
      }
      AppendAsWritten(named, tokens);
      AppendAsWritten(named_extra_, tokens);
    }
    const bool older = all && !settings_.contains(kExtraTokens);
    for (const Json& token : ListOf(settings_, older ? kOlderExtraTokens : kExtraTokens)) {
      tokens.push_back(token);
    }
    return tokens;
  }

  // transformers pads with it even if the vocabulary lacks it.
  void SetDefaultPadding(const Json& token) { settings_.emplace("pad_token", token); }

 private:
  // Empty for a file that is absent.
  Json Read(std::string_view name) {
    const fs::path path = dir_ / name;
    std::error_code ignored;
    if (!fs::exists(path, ignored)) return Json::object();
    const std::string text = ReadFile(path);
    Json json = ParseJson(text, path.string());
    if (!json.is_object()) throw BadInput(path.string() + ": it must hold a JSON object");
    text_.insert(0, text);
    return json;
  }

  void RenameOlderExtraTokens() {
    if (!settings_.contains(kOlderExtraTokens)) return;
    settings_.emplace(kExtraTokens, MemberOf(settings_, kOlderExtraTokens));
    settings_.erase(kOlderExtraTokens);
  }

  void TakeNamedExtraTokens() {
    if (!MemberOf(settings_, kExtraTokens).is_object()) return;
    named_extra_.update(settings_[kExtraTokens]);
    settings_.erase(kExtraTokens);
  }

  void MergeSpecialTokens(const Json& map) {
    for (const auto& [key, value] : map.items()) {
      Json& setting = settings_[key];
      if (key == kExtraTokens && setting.is_array() && value.is_array()) {
        for (const Json& token : value) setting.push_back(token);
      } else {
        setting = value;
      }
    }
    TakeNamedExtraTokens();
  }

  // Json sorts an object's keys, but new tokens get their ids in the order of the files.
  void AppendAsWritten(const Json& named, std::vector<Json>& tokens) const {
    std::multimap<size_t, Json> by_place;
    for (const auto& [key, token] : named.items()) {
      by_place.emplace(text_.find(DumpJson(key)), token);
    }
    for (const auto& [place, token] : by_place) tokens.push_back(token);
  }

  fs::path dir_;
  std::string text_;  // Of the files that have been read, the last first.
  Json settings_;
  Json named_extra_ = Json::object();
  Json older_numbered_ = Json::object();
  std::string class_;
};

// As the `tokenizers` library numbers them.
void Renumber(Json& tokenizer) {
  Json ids = tokenizer.at("model").at("vocab");
  auto next = static_cast<int64_t>(ids.size());
  for (Json& token : tokenizer["added_tokens"]) {
    const auto content = token.at("content").get<std::string>();
    token["id"] = *ids.emplace(content, next).first;
    if (!content.empty()) next = std::max(next, token["id"].get<int64_t>() + 1);
  }
}

bool AddTokens(const Configuration& configuration, Json& tokenizer) {
  Json tokens = ListOf(tokenizer, "added_tokens");
  std::map<Json, size_t> places;  // By content.
  for (size_t i = 0; i < tokens.size(); ++i) places[ContentOf(tokens[i])] = i;
  bool changed = false;
  const auto add = [&](const Json& token, bool overrides) {
    if (ContentOf(token).get_ref<const std::string&>().empty()) return;
    const auto [place, is_new] = places.try_emplace(ContentOf(token), tokens.size());
    if (!is_new) {
      Json present = AsAddedToken(tokens[place->second], false);
      present["special"] = token["special"];  // It changes no id.
      if (!overrides || present == token) return;
    }
    tokens[place->second] = token;
    changed = true;
  };
  for (const Json& token : configuration.NumberedTokens(tokens)) add(token, true);
  for (const Json& token : configuration.SpecialTokens(/*all=*/true)) {
    add(AsAddedToken(token, true), false);
  }
  if (!changed) return false;
  tokenizer["added_tokens"] = std::move(tokens);
  Renumber(tokenizer);
  return true;
}

// Null if the pre-tokenizer does not end in that step.
Json* ByteLevelStep(Json& step) {
  if (MemberOf(step, "type") == "ByteLevel") return &step;
  const Json& steps = ListOf(step, "pretokenizers");
  return steps.empty() ? nullptr : ByteLevelStep(step["pretokenizers"].back());
}

// Null if the folder has no model.
Json ModelTypeIn(const fs::path& dir) {
  std::error_code ignored;
  if (!fs::exists(dir / "config.json", ignored)) return nullptr;
  return MemberOf(ReadJsonFile(dir / "config.json"), "model_type");
}

// The class decides whether a space is put before a text.
bool ApplyClass(const Configuration& configuration, const fs::path& dir, Json& tokenizer) {
  const Json& settings = configuration.settings();
  if (!ClassDefaults().contains(configuration.tokenizer_class())) return false;
  Json* byte_level = ByteLevelStep(tokenizer["pre_tokenizer"]);
  if (configuration.tokenizer_class() != "LlamaTokenizer") {
    const bool prefix = FlagOf(settings, "add_prefix_space");
    if (byte_level == nullptr || FlagOf(*byte_level, "add_prefix_space") == prefix) return false;
    (*byte_level)["add_prefix_space"] = prefix;
    return true;
  }
  // Some byte-level tokenizers name this class too, which would drop all their spaces.
  if (byte_level != nullptr) return false;
  // Beside a model of another type, such as Mistral's, AutoTokenizer passes over the class.
  if (const Json type = ModelTypeIn(dir); !type.is_null() && type != "llama") return false;
  const char* scheme = FlagOf(settings, "legacy") ? "always" : "first";
  tokenizer["normalizer"] = nullptr;
  tokenizer["pre_tokenizer"] = {
      {"type", "Metaspace"},
      {"replacement", kSpaceMarkText},
      {"prepend_scheme", FlagOf(settings, "add_prefix_space", true) ? scheme : "never"},
      {"split", false}};
  tokenizer["model"]["byte_fallback"] = true;
  return true;
}

// They are left from the last call before it was saved, and AutoTokenizer turns them off.
bool TurnOffTruncationAndPadding(Json& tokenizer) {
  bool changed = false;
  for (const char* key : {"truncation", "padding"}) {
    if (MemberOf(tokenizer, key).is_null()) continue;
    tokenizer[key] = nullptr;
    changed = true;
  }
  return changed;
}

}  // namespace

void FoldInConfiguration(const fs::path& tokenizer_path, std::string& json) {
  const fs::path dir = tokenizer_path.parent_path();
  Configuration configuration(dir);
  const bool configured = tokenizer_path.filename() == kTokenizerFile && !configuration.empty();
  // Parsing is slow, and truncation and padding each have this key.
  if (!configured && json.find(R"("strategy":)") == std::string::npos) return;
  Json tokenizer = ParseJson(json, tokenizer_path.string());
  // What is no BPE tokenizer is refused when it is loaded.
  if (!MemberOf(MemberOf(tokenizer, "model"), "vocab").is_object()) return;

  configuration.SetDefaultPadding(MemberOf(MemberOf(tokenizer, "padding"), "pad_token"));
  bool changed = TurnOffTruncationAndPadding(tokenizer);
  if (configured) {
    ReadingJson(tokenizer_path.string() + " with the files beside it", "tokenizer", [&] {
      if (FlagOf(configuration.settings(), "split_special_tokens")) {
        RefuseFeature("\"split_special_tokens\"", "set it to false in tokenizer_config.json");
      }
      changed |= ApplyClass(configuration, dir, tokenizer);
      changed |= AddTokens(configuration, tokenizer);
    });
  }
  if (changed) json = DumpJson(tokenizer) + "\n";
}

std::string ConfiguredToken(const fs::path& tokenizer_path, const std::string& key) {
  const fs::path dir = tokenizer_path.parent_path();
  const Json token = MemberOf(Configuration(dir).settings(), key.c_str());
  if (token.is_null()) return "";
  if (!ContentOf(token).is_string()) {
    throw BadInput(
        std::format("{}: \"{}\" must be a string", (dir / kTokenizerConfigFile).string(), key));
  }
  return ContentOf(token).get<std::string>();
}

void AdaptToTransformers(const fs::path& model_dir) {
  const fs::path path = model_dir / kTokenizerConfigFile;
  if (!fs::exists(path)) return;
  Json config = ReadJsonFile(path);
  if (!config.contains("auto_map")) return;
  // Beside a qwen2 model, only an auto_map keeps transformers 5 from cutting words in Qwen's way.
  // With trust_remote_code it then imports the class that is named there.
  if (ModelTypeIn(model_dir) == "qwen2") {
    WriteFileAtomically(model_dir / "tokenization_ablate.py", kTokenizerClassSource);
    config["auto_map"] = {{"AutoTokenizer", {nullptr, "tokenization_ablate.AblateTokenizer"}}};
  } else {
    config.erase("auto_map");
  }
  WriteFileAtomically(path, DumpJson(config, 1) + "\n");
}

}  // namespace ablate
