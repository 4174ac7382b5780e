#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "client/sweep/plan.h"
#include "common/base/error.h"
#include "tests/support/temporary_directory.h"

namespace ablate::test {

using Strings = std::vector<std::string>;

// Three lines that make a valid sweep with any `variants`.
inline const std::string kSections =
    "model: {hidden: 16, layers: 4, heads: 2, context: 8}\n"
    "data: {text: corpus, tokenizer: {train_bpe: 257}}\n"
    "train: {steps: 20, batch: 4}\n";
inline const std::string kSweep = "variants: mlp\n" + kSections;

// Plans sweeps in a folder that has a small corpus and a dataset cache of its own.
class SweepFixture : public testing::Test {
 protected:
  SweepFixture() {
    setenv("ABLATE_CACHE", cache().c_str(), 1);
    std::filesystem::create_directory(folder.path() / "corpus");
    for (unsigned i = 0; i < 40; ++i) Write("corpus/" + std::to_string(i) + ".txt", Words(i, 2000));
  }

  // Without waiting for the disk, which thousands of files would make slow.
  std::filesystem::path Write(const std::string& name, const std::string& bytes) const {
    std::filesystem::remove(folder.path() / name);
    std::ofstream(folder.path() / name, std::ios::binary) << bytes;
    return folder.path() / name;
  }

  static std::string Words(unsigned seed, size_t bytes) {
    std::minstd_rand random(seed + 1);
    std::string text(bytes, ' ');
    for (char& c : text) c = "abcdefg "[random() % 8];
    return text;
  }

  std::filesystem::path cache() const { return folder.path() / "cache"; }

  sweep::SweepPlan Plan(const std::string& text, const Strings& overrides = {}) {
    notes.clear();
    return sweep::PlanSweep(
        Write("sweep.yaml", text), overrides,
        [&](std::string_view note) { (notes += note) += '\n'; },
        [&](std::vector<sweep::Trial>& asked) { Judge(asked); });
  }

  // Passes everything, and gives a Python layer as many parameters as the model is wide.
  void Judge(std::vector<sweep::Trial>& asked) {
    for (sweep::Trial& trial : asked) {
      if (trial.file.empty()) continue;
      const ModelConfig& model = trial.spec.model;
      trial.python = facts;
      trial.python->parameters =
          model.hidden * std::ranges::count(model.layer_mixers, kPythonVariant);
    }
    trials = asked;
  }

  std::vector<SweepRun> Runs(const std::string& text, const Strings& overrides = {}) {
    return Plan(text, overrides).submission.runs;
  }

  Strings Ids(const std::string& text, const Strings& overrides = {}) {
    Strings ids;
    for (const SweepRun& run : Runs(text, overrides)) ids.push_back(run.id);
    return ids;
  }

  // The message, without the folder's name before the file's.
  std::string Refusal(const std::string& text, const Strings& overrides = {}) {
    try {
      Plan(text, overrides);
    } catch (const BadInput& error) {
      const std::string message = error.what();
      const std::string prefix = folder.path() / "";
      return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
    }
    return "accepted";
  }

  TemporaryDirectory folder;
  std::string notes;
  std::vector<sweep::Trial> trials;  // Of the last plan.
  sweep::PythonFacts facts;          // What the judge finds in a Python variant, but for its count.
};

}  // namespace ablate::test
