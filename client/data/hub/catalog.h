#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The public corpora, tokenizers and task files that `ablate data fetch` knows.
namespace ablate::hub {

enum class Kind { kCorpus, kTokenizer, kTask };

struct Source {
  Kind kind;
  std::string_view name;
  std::string_view repository;  // A model's for a tokenizer, and otherwise a data set's.
  std::string_view revision;    // A commit, or a branch that the first fetch pins to one.
  std::string_view folder;      // In the repository; empty for its top.
  std::string_view files;       // A name in that folder, or a glob.
  int64_t tokens = 0;           // Of a corpus: about how many all of its files hold.
  std::string_view field = "text";
  int64_t vocabulary = 0;  // Of a tokenizer.

  bool has_parts() const { return files.find('*') != files.npos; }
};

// The name that stands for every task.
inline constexpr std::string_view kAllTasks = "tasks";

std::span<const Source> Sources();
std::vector<std::string> NamesOf(Kind kind);
// Null if there is none.
const Source* FindSource(Kind kind, std::string_view name);

// A source, or as much of a corpus as holds about `tokens`.
struct Request {
  const Source* source = nullptr;
  int64_t tokens = 0;
};

// Adds a request, or raises the amount of an earlier one for its source.
void Merge(const Request& request, std::vector<Request>& requests);

// The shell command that fetches them all.
std::string FetchCommand(const std::vector<Request>& requests);

// Exact, and as short as it can be: "15B", "2.5M", "1234".
std::string ShortCount(int64_t count);

}  // namespace ablate::hub
