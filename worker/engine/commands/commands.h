#pragma once

#include <span>

#include "worker/engine/runtime/failure.h"

// Each command takes the words after its name and returns the exit code.
namespace ablate {

int TrainCommand(std::span<char*> words);
int ScoreCommand(std::span<char*> words);
int InspectCommand(std::span<char*> words);
int GenerateCommand(std::span<char*> words);
int MultiplyCommand(std::span<char*> words);
// Reads lines of {"name", "spec"}, and prints for each what the checks of its variant found.
int CheckCommand(std::span<char*> words);
// Reads a run spec from each line, and prints its ModelOutline.
int TensorsCommand(std::span<char*> words);
int DevicesCommand();
// Prints what a run would train with on this GPU, after the checks that a run makes.
int ProveCommand(std::span<char*> words);
// Prints the calls and the seconds of each kernel in one step of an attempt.
int ProfileCommand(std::span<char*> words);

}  // namespace ablate
