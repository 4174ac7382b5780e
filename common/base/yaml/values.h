#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"
#include "common/base/yaml/node.h"

// Typed values as people write them. Each function throws BadInput that names `key` if the node
// is not what it reads.
namespace ablate {

// A whole number from `low` to `high`: 600, 1_000, 1e4, 600.0, or with k, M, B or T, as in 1.5B.
int64_t ReadCount(const Node& node, std::string_view key, int64_t low, int64_t high);

// The same without the letters, for sizes where "2k" means 2048 to some and 2000 to others.
int64_t ReadSize(const Node& node, std::string_view key, int64_t low, int64_t high);

// Finite, and never a negative zero.
double ReadReal(const Node& node, std::string_view key);

// true, yes, on, and false, no, off, in any letter case.
bool ReadFlag(const Node& node, std::string_view key);

// At least 1 MB: a plain number, or with a unit as in 512MB, 24 GB and 16GiB.
int64_t ReadBytes(const Node& node, std::string_view key);

// For a key without a type: null, a flag, a whole or a real number, text, or a list or a map of
// these, by how it is written. What is in quotes is text.
Json ReadAnyValue(const Node& node, std::string_view key);

// Printable and not empty.
std::string ReadText(const Node& node, std::string_view key);

// The items of a list that has some, or a single value as a list of one.
std::span<const Node> ReadList(const Node& node, std::string_view key);

// The same for a list that may lack its brackets, as in `--set variants=mlp,approx`.
std::vector<Node> ReadNames(const Node& node, std::string_view key);

}  // namespace ablate
