#include "client/share/bundle.h"

#include "client/usage/options.h"

namespace ablate {
namespace {

constexpr CommandHelp kBundleHelp = {
    "bundle", "Write what a colleague needs to repeat a sweep",
    R"(The folder gets the sweep with its --set options applied, its Python files
and tokenizer, the data's digests, the versions and the results.
`ablate run FOLDER/sweep.yaml` then gives the same runs, or warns that it does
not. The corpus keeps its original paths, unless --with-data copies it.)",
    R"(  ablate bundle quickstart -o quickstart-bundle
  ablate bundle quickstart -o quickstart-whole --with-data)"};

void BundleCommand(Arguments& arguments) {
  BundleRequest request;
  arguments.Add(SweepName(), request.sweep);
  arguments.Add({"-o,--output", "FOLDER", "A new or empty folder, also as -o FOLDER", true},
                request.folder);
  arguments.AddSwitch("--with-data", "Copies the corpus, tasks and pretrained models too",
                      request.with_data);
  arguments.AddSwitch("--no-secret-check", "Takes source that seems to hold a credential",
                      request.skips_secret_check);
  AddSource(arguments, request.source);
  arguments.Parse();

  WriteBundle(request);
}

const Subcommand kBundleCommand(Group::kSweeps, 10, kBundleHelp, BundleCommand);

}  // namespace
}  // namespace ablate
