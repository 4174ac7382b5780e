#pragma once

#include <exception>
#include <span>
#include <string>

// Each command takes the words after its name and returns the exit code.
namespace ablate {

int TrainCommand(std::span<char*> words);
int ScoreCommand(std::span<char*> words);
int InspectCommand(std::span<char*> words);
int GenerateCommand(std::span<char*> words);
int MultiplyCommand(std::span<char*> words);
// Reads lines of {"name", "spec"}, and prints for each what the checks of its variant found.
int CheckCommand(std::span<char*> words);

// An exception's message, without the stack trace that LibTorch appends to its own.
std::string MessageOf(const std::exception& error);

}  // namespace ablate
