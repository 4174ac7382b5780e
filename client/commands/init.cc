#include <format>
#include <string>
#include <string_view>

#include "client/render/note.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/output_file.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr size_t kStarterNameBytes = 64;

constexpr std::string_view kStarterHeading =
    R"(# One run for each variant, placement and seed, and a baseline with standard attention for each
# seed. `ablate plan` on this file lists them, and `ablate run` trains them, in minutes on a CPU.

# What `status` and `results` call it. On a coordinator that others use, pick one of your own.)";

constexpr std::string_view kStarter = R"(
# What stands in for attention. `ablate variants` describes each. Or your own, in
# PyTorch, as in ./my_mixer.py; `ablate check ./my_mixer.py` tests it.
variants: [mlp, nonapprox]
# Which layers keep standard attention: none, and every other one.
placements: [uniform, even]
# An interval needs at least two. With {min: 3, max: 12, margin: 0.02}, only the cells whose
# verdict is open get more than three.
seeds: 3

# What your variant reads as config.window:
# options: {my_mixer: {window: 16}}

# Further axes, over any key of model, data, train and options:
# grid:
#   train.lr: [1e-3, 3e-3]

# Other designs to compare, over any key of model, train and options:
# arms: {nope: {model.positions: none}, muon: {train.optimizer: muon}}
# Each arm at its own best rate, in place of a grid over it:
# tune: {train.lr: [1e-3, 3e-3, 1e-2]}

# Or one of the paper's sizes with its recipe, as in {preset: 70m}.
model: {hidden: 64, layers: 4, heads: 2, context: 64}

data:
  # Your own files, folders or globs. Or a public corpus, as in `source: wikitext`.
  text: corpus/
  # Learned from the text. Or pythia, gpt2, or a tokenizer.json.
  tokenizer: {train_bpe: 2048}

train: {steps: 600, batch: 16, lr: 3e-3}

# Tasks and attention indicators, after `ablate data fetch tasks`. Adding them retrains nothing.
# eval:
#   tasks: [wikitext, piqa]
#   limit: 100
)";

// Many files are called sweep.yaml, so such a one is named for its folder.
std::string StarterName(const fs::path& file) {
  const std::string folder = fs::weakly_canonical(fs::absolute(file)).parent_path().filename();
  return file.stem() == "sweep" && !folder.empty() ? folder : file.stem().string();
}

constexpr CommandHelp kInitHelp = {"init", "Write a commented sweep file to start from",
                                   "Never replaces a file.", "  ablate init hybrids.yaml"};

void InitCommand(Arguments& arguments) {
  fs::path path = "sweep.yaml";
  arguments.Add({.name = "FILE", .help = "sweep.yaml by default"}, path);
  arguments.Parse();

  const std::string file = path.string();
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(path, ignored))) {
    throw BadInput(file + ": it exists already; name another file");
  }
  CheckedOutputFile(path, {"a sweep", {".yaml", ".yml"}, [](std::string_view) { return false; }});
  const std::string name = DumpJson(StarterName(path).substr(0, kStarterNameBytes));
  WriteFileAtomically(path, std::format("{}\nname: {}\n{}", kStarterHeading, name, kStarter));
  Note("Wrote " + file + ". Put some text in corpus/ beside it, or edit its data; then plan it.");
}

const Subcommand kInitCommand(Group::kSweeps, 1, kInitHelp, InitCommand);

}  // namespace
}  // namespace ablate
