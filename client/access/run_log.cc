#include "client/access/run_log.h"

#include <format>

#include "client/render/values.h"

namespace ablate {
namespace {

// A JSON object.
std::string EndsByRank(const std::map<int64_t, int64_t>& ends) {
  std::string members;
  for (const auto& [rank, end] : ends) {
    members += std::format(R"({}"r{}":{})", members.empty() ? "" : ",", rank, end);
  }
  return "{" + members + "}";
}

}  // namespace

std::vector<AttemptRecord> ReadAttempts(const Reader& read, const std::string& run, int64_t first) {
  const Table table = read(R"(
      SELECT attempt, ranks, worker, outcome, message FROM attempts
      WHERE run = ?1 AND attempt >= ?2 ORDER BY attempt)",
                           {run, first});
  std::vector<AttemptRecord> attempts;
  attempts.reserve(table.rows.size());
  for (const auto& row : table.rows) {
    attempts.push_back({.number = IntegerOf(row[0]),
                        .ranks = IntegerOf(row[1]),
                        .worker = TextOf(row[2]),
                        .outcome = TextOf(row[3]),
                        .message = TextOf(row[4])});
  }
  return attempts;
}

std::map<int64_t, std::string> LogCursor::ReadNew(const Reader& read) {
  const Table pieces = read(R"(
      SELECT rank, position, next_position, text FROM logs
      WHERE run = ?1 AND attempt = ?2 AND rank = ifnull(?3, rank)
        AND position >= ifnull(json_extract(?4, '$.r' || rank), 0)
      ORDER BY rank, position)",
                            {run_, attempt_, rank_ ? Value(*rank_) : Value(), EndsByRank(ends_)});
  std::map<int64_t, std::string> texts;
  for (const auto& row : pieces.rows) {
    std::string& text = texts[IntegerOf(row[0])];
    int64_t& end = ends_[IntegerOf(row[0])];
    const int64_t position = IntegerOf(row[1]);
    if (position > end) {
      text +=
          std::format("{}[about {} bytes were not kept]\n", end == 0 ? "" : "\n", position - end);
    }
    text += TextOf(row[3]);
    end = IntegerOf(row[2]);
  }
  return texts;
}

}  // namespace ablate
