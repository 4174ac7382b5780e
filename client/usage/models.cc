// Models, and the variants that go into them.

#include <limits>

#include "client/commands/check.h"
#include "client/commands/export.h"
#include "client/commands/generate.h"
#include "client/commands/inspect.h"
#include "client/commands/score.h"
#include "client/commands/variants.h"
#include "client/usage/commands.h"
#include "client/usage/engine_options.h"
#include "client/usage/options.h"

namespace ablate::usage {
namespace {

constexpr CommandHelp kExport = {
    "export", "Copy a run's model to a folder",
    R"(The folder must be new or empty, and appears whole or not at all. Only a run
that has succeeded has a model. Hugging Face transformers loads a baseline's.)",
    "  ablate export 3f9a models/baseline"};

int Export(Arguments& arguments) {
  ExportOptions options;
  arguments.Add(RunName(), options.run);
  arguments.Add(Positional("FOLDER", "The model folder to make"), options.destination);
  AddSource(arguments, options.source);
  return ParseAndRun(arguments, ExportCommand, options);
}

constexpr CommandHelp kScore = {
    "score", "Give a model's log-probabilities for token ids",
    R"(For each line's JSON array of n ids, prints an array of the n-1 next-token
log-probabilities, computed by the code that training runs.)",
    R"(  ablate score models/baseline --tokens ids.jsonl
  ablate score models/hybrid --tokens ids.jsonl --skip)"};

int Score(Arguments& arguments) {
  ScoreOptions options;
  arguments.Add(Positional("MODEL", "A model folder"), options.model);
  arguments.Add({"--tokens", "FILE", "A JSON array of ids on each line", true}, options.tokens);
  arguments.AddSwitch("--skip", "Leaves out a hybrid's variant layers", options.skip);
  arguments.Add({"--gradients", "FILE", "Writes the mean loss's gradient as safetensors"},
                options.gradients);
  AddEngineOptions(arguments, options.engine);
  if (arguments.Parse()) ScoreCommand(options);
  return kExitSuccess;
}

constexpr CommandHelp kInspect = {
    "inspect", "Measure a model's attention maps",
    R"(Prints a row for each layer that has a map: its indicators, averaged over heads
and lines, and quantiles of its scores before the softmax.)",
    R"(  ablate tokenize --tokenizer models/hybrid sample.txt > ids.jsonl
  ablate inspect models/hybrid --tokens ids.jsonl)"};

int Inspect(Arguments& arguments) {
  InspectOptions options;
  arguments.Add(Positional("MODEL", "A model folder"), options.model);
  arguments.Add({"--tokens", "FILE", "A JSON array of ids on each line", true}, options.tokens);
  AddFormat(arguments, options.format);
  AddEngineOptions(arguments, options.engine);
  return arguments.Parse() ? InspectCommand(options) : kExitSuccess;
}

constexpr CommandHelp kGenerate = {
    "generate", "Continue a text with a model",
    R"(Prints the continuation as it comes. It ends at the end-of-text token, after
--max-tokens, or when the model's context is full. Each token is the likeliest
one, unless --temperature, --top-k or --top-p asks for sampling.)",
    R"(  ablate generate models/hybrid --prompt "The capital of France is"
  ablate generate models/hybrid --prompt "Once" --top-p 0.9 --seed 7)"};

int Generate(Arguments& arguments) {
  constexpr int kMost = std::numeric_limits<int>::max();
  GenerateOptions options;
  arguments.Add(Positional("MODEL", "A model folder"), options.model);
  arguments.Add({"--prompt", "TEXT", "The text to continue; without it, a new document"},
                options.prompt);
  arguments.AddNumber({"--max-tokens", "N", "The most new tokens; 128 by default"},
                      options.max_tokens, 1, kMost);
  arguments.AddNumber({"--temperature", "T", "Divides the logits; 1 with --top-k or --top-p"},
                      options.temperature, 0, 100);
  arguments.AddNumber({"--top-k", "K", "Samples from the K likeliest tokens"}, options.top_k, 1,
                      kMost);
  arguments.AddNumber({"--top-p", "P", "Samples from the fewest whose probability reaches P"},
                      options.top_p, 0, 1);
  arguments.AddNumber({"--seed", "N", "Of the sampling; 0 by default"}, options.seed, 0, kMost);
  arguments.AddSwitch("--ids", "Prints a JSON array of ids, not text", options.ids);
  arguments.AddSwitch("--skip", "Leaves out a hybrid's variant layers", options.skip);
  AddEngineOptions(arguments, options.engine);
  return arguments.Parse() ? GenerateCommand(options) : kExitSuccess;
}

constexpr CommandHelp kVariants = {
    "variants", "List the attention variants",
    "A sweep file's `variants` takes these names, and paths such as ./my_mixer.py.",
    R"(  ablate variants
  ablate variants --format json)"};

int ListVariants(Arguments& arguments) {
  Format format = Format::kTable;
  AddFormat(arguments, format);
  if (arguments.Parse()) VariantsCommand(format);
  return kExitSuccess;
}

constexpr CommandHelp kCheck = {
    "check", "Test a variant for leaks, wrong gradients and other faults",
    R"(Tests that no position sees a later one or another sequence, the gradients,
determinism and bf16, and counts the parameters. The exit code is 1 if a check
fails; `run` and `submit` refuse such a variant. A .py file is run as it is.
The model is a small one, unless --sweep or --set gives another.)",
    R"(  ablate check nonapprox --set model.preset=70m
  ablate check examples/mixers/sliding_window.py --option window=8
  ablate check my_mixer.py --sweep sweep.yaml)"};

int CheckVariant(Arguments& arguments) {
  CheckOptions options;
  arguments.Add(Positional("VARIANT", "A variant's name, or a .py file"), options.variant);
  arguments.Add({"--option", "NAME=VALUE", "An option of the variant; may be repeated"},
                options.options);
  arguments.Add({"--sweep", "FILE", "Tests it in each model of this sweep"}, options.sweep);
  arguments.Add({"--set", "KEY=VALUE", "Overrides a setting; may be repeated"}, options.overrides);
  AddFormat(arguments, options.format);
  return arguments.Parse() ? CheckCommand(options) : kExitSuccess;
}

}  // namespace

std::vector<Subcommand> ModelCommands() {
  return {{kExport, Export},     {kScore, Score},           {kInspect, Inspect},
          {kGenerate, Generate}, {kVariants, ListVariants}, {kCheck, CheckVariant}};
}

}  // namespace ablate::usage
