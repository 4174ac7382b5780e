#include "server/slurm/config.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <format>
#include <map>
#include <string_view>
#include <utility>

#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"
#include "common/base/yaml/yaml.h"
#include "server/slurm/duration.h"

namespace ablate::slurm {
namespace {

namespace fs = std::filesystem;
using std::chrono::seconds;

constexpr int kMostOfAnything = 4096;
constexpr int kCoresForEachGpu = 4;
constexpr std::chrono::days kLongestTime{365};

// The options that ablate sets or cannot work with, and the key that stands for each, if any.
constexpr auto kReservedOptions = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"account", "account"},
     {"array", ""},
     {"chdir", "folder"},
     {"clusters", ""},
     {"cpus-per-gpu", "cores_per_node"},
     {"cpus-per-task", "cores_per_node"},
     {"error", "folder"},
     {"gpus-per-node", "gpus_per_node"},
     {"gpus-per-task", "gpus_per_node"},
     {"job-name", ""},
     {"mem", "memory_per_node"},
     {"nodes", "max_nodes"},
     {"ntasks-per-node", ""},
     {"output", "folder"},
     {"partition", "partition"},
     {"quiet", ""},
     {"test-only", ""},
     {"time", "wall_time"},
     {"wait", ""},
     {"wrap", "setup"}});

const std::vector<std::string>& ConfigKeys() {
  static const std::vector<std::string> keys = {
      "partition",      "account",         "gpus_per_node", "gpu_type",   "cores_per_node",
      "slots_per_node", "memory_per_node", "max_nodes",     "wall_time",  "save_time",
      "idle_time",      "start_timeout",   "check_every",   "allow_code", "sbatch_options",
      "setup",          "folder",          "program",       "format"};
  return keys;
}

[[noreturn]] void FailUnknownKey(const Entry& entry) {
  // What sbatch calls them.
  static const std::map<std::string, std::string> aliases = {
      {"time", "wall_time"},           {"nodes", "max_nodes"},        {"gpus", "gpus_per_node"},
      {"gres", "gpus_per_node"},       {"cores", "cores_per_node"},   {"cpus", "cores_per_node"},
      {"mem", "memory_per_node"},      {"memory", "memory_per_node"}, {"qos", "sbatch_options"},
      {"constraint", "sbatch_options"}};
  const auto alias = aliases.find(entry.key);
  entry.where.Fail(UnknownName(
      "key", entry.key, alias != aliases.end() ? alias->second : Nearest(entry.key, ConfigKeys()),
      ConfigKeys()));
}

std::string ReadMemory(const Entry& entry) {
  std::string text;
  for (const char c : entry.value.text) {
    if (c != ' ') text += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  if (text == "0" || text == "ALL") return "0";
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string unit = text.substr(digits);
  if (digits == 0 || unit.find_first_of("MGT") != 0 ||
      !(unit.size() == 1 || unit.substr(1) == "B" || unit.substr(1) == "IB")) {
    FailExpected(entry.value, entry.key, "a whole number with M, G or T, such as 64G, or `all`");
  }
  return text.substr(0, digits + 1);
}

std::string ReadSbatchOption(const Node& node) {
  std::string option = ReadText(node, "an option of sbatch");
  const std::string_view flag = std::string_view(option).substr(0, option.find('='));
  if (!flag.starts_with("--") || flag.size() == 2 || flag.find(' ') != flag.npos ||
      option.find(" --") != option.npos) {
    FailExpected(node, "each of sbatch_options", "one long option, such as --qos=high");
  }
  if (flag == "--gres" && option.find("gpu") != option.npos) {
    node.where.Fail("ablate asks for the GPUs itself; use gpus_per_node and gpu_type");
  }
  for (const auto& [name, key] : kReservedOptions) {
    // sbatch takes the start of a name for the whole.
    if (!name.starts_with(flag.substr(2))) continue;
    node.where.Fail(key.empty() ? std::format("ablate's jobs cannot have {}; remove it", flag)
                                : std::format("use the key {} in place of {}", key, flag));
  }
  return option;
}

// Hands out the file's values by key. One that is absent or empty leaves its default.
class ConfigEntries {
 public:
  explicit ConfigEntries(const fs::path& file)
      : root_(ReadYamlFile(file)), folder_(fs::absolute(file).parent_path()) {
    if (!root_.is_map()) FailExpected(root_, "the file", "a map with keys such as max_nodes");
    RequireFirstFormat(root_);
    for (const Entry& entry : root_.entries) {
      if (std::ranges::count(ConfigKeys(), entry.key) == 0) FailUnknownKey(entry);
    }
  }

  const Entry* Find(std::string_view key) const {
    const auto found = std::ranges::find(root_.entries, key, &Entry::key);
    return found == root_.entries.end() || found->value.is_empty() ? nullptr : &*found;
  }

  void Require(std::string_view key, std::string_view meaning) const {
    if (Find(key) != nullptr) return;
    Location{root_.where.origin}.Fail(std::format("{} is missing: {}", key, meaning));
  }

  std::string Text(std::string_view key) const {
    const Entry* entry = Find(key);
    return entry == nullptr ? "" : ReadText(entry->value, key);
  }

  int Number(std::string_view key, int fallback, int low, int high = kMostOfAnything) const {
    const Entry* entry = Find(key);
    return entry == nullptr ? fallback : static_cast<int>(ReadSize(entry->value, key, low, high));
  }

  seconds Duration(std::string_view key, seconds fallback, seconds low, seconds high,
                   std::string_view why = {}) const {
    const Entry* entry = Find(key);
    if (entry == nullptr) return fallback;
    const std::optional<seconds> time = ParseDuration(Trim(entry->value.text));
    if (!time) FailExpected(entry->value, key, "a time such as 90s, 30m, 4h or 1-12:00:00");
    if (*time < low || *time > high) {
      FailExpected(entry->value, key,
                   std::format("from {} to {}", DurationText(low), DurationText(high)), why);
    }
    return *time;
  }

  fs::path Path(std::string_view key) const {
    const std::string text = Text(key);
    if (text.empty()) return {};
    const char* home = std::getenv("HOME");
    if (text.starts_with("~/") && home != nullptr) return fs::path(home) / text.substr(2);
    return (folder_ / text).lexically_normal();
  }

  std::span<const Node> List(std::string_view key) const {
    const Entry* entry = Find(key);
    if (entry == nullptr || (entry->value.is_list() && entry->value.items.empty())) return {};
    return ReadList(entry->value, key);
  }

 private:
  Node root_;
  fs::path folder_;
};

void ReadNodeShape(const ConfigEntries& entries, Config& config) {
  config.gpus_per_node = entries.Number("gpus_per_node", 0, 0, kMostOfAnything / kCoresForEachGpu);
  config.gpu_type = entries.Text("gpu_type");
  if (config.gpus_per_node == 0) {
    if (const Entry* type = entries.Find("gpu_type")) {
      type->where.Fail("gpu_type needs gpus_per_node");
    }
    entries.Require("cores_per_node", "give it, or gpus_per_node");
  } else if (const Entry* slots = entries.Find("slots_per_node")) {
    slots->where.Fail("a slot is a GPU, so slots_per_node is only for nodes without; remove it");
  }
  config.cores_per_node =
      entries.Number("cores_per_node", kCoresForEachGpu * config.gpus_per_node, 1);
  config.slots_per_node =
      config.gpus_per_node > 0
          ? config.gpus_per_node
          : entries.Number("slots_per_node", config.cores_per_node, 1, config.cores_per_node);
  if (const Entry* memory = entries.Find("memory_per_node")) {
    config.memory_per_node = ReadMemory(*memory);
  }
}

void ReadTimes(const ConfigEntries& entries, Config& config) {
  entries.Require("wall_time", "how long a job may last, such as 4h");
  // Slurm counts in minutes.
  const seconds wall = std::chrono::ceil<std::chrono::minutes>(
      entries.Duration("wall_time", {}, std::chrono::minutes(1), kLongestTime));
  config.wall_time = wall;
  config.save_time = entries.Duration("save_time", std::min(config.save_time, wall / 4), seconds(0),
                                      std::min<seconds>(wall / 2, std::chrono::days(1)),
                                      "at least half of wall_time is for training");
  config.idle_time = entries.Duration("idle_time", config.idle_time, seconds(0), kLongestTime);
  config.start_timeout =
      entries.Duration("start_timeout", config.start_timeout, seconds(1), std::chrono::days(1));
  config.check_every = entries.Duration("check_every", config.check_every, seconds(1), wall / 4,
                                        "a job must be seen while it runs");
}

}  // namespace

Config ReadConfig(const fs::path& file) {
  const ConfigEntries entries(file);
  Config config;
  config.partition = entries.Text("partition");
  config.account = entries.Text("account");
  ReadNodeShape(entries, config);
  ReadTimes(entries, config);
  entries.Require("max_nodes", "the most nodes to hold or wait for at once");
  config.max_nodes = entries.Number("max_nodes", 0, 1);
  if (const Entry* entry = entries.Find("allow_code")) {
    config.allow_code = ReadFlag(entry->value, entry->key);
  }
  for (const Node& option : entries.List("sbatch_options")) {
    config.sbatch_options.push_back(ReadSbatchOption(option));
  }
  for (const Node& lines : entries.List("setup")) {
    if (!lines.is_scalar()) FailExpected(lines, "setup", "lines of shell", "put them in quotes");
    config.setup += lines.text + "\n";
  }
  config.folder = entries.Path("folder");
  config.program = entries.Path("program");
  return config;
}

}  // namespace ablate::slurm
