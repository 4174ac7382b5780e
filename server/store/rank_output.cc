#include "server/store/rank_output.h"

#include <algorithm>
#include <format>
#include <string>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

// Old output is dropped a piece at a time.
constexpr size_t kLogPieceBytes = 16 << 10;
constexpr size_t kTailBytes = 1000;
constexpr int kTailLines = 10;
constexpr size_t kMaxFallbackBytes = 2000;

void StoreStart(Database& database, const RankId& id, const Started& event) {
  database.Write("DELETE FROM _point WHERE run = ?1 AND step > ?2", {id.run, event.step});
  database.Write(
      R"(
      UPDATE _attempt SET kernels = ?3, device = ?4, threads = ?5, micro_batch = ?6, first_step = ?7,
          ablate_version = nullif(?8, ''), libtorch_version = nullif(?9, ''), replay = ?10,
          packages = ?11
      WHERE run = ?1 AND attempt = ?2)",
      {id.run, id.attempt, event.kernels, event.device, event.threads, event.micro_batch,
       event.step, event.version, event.libtorch, event.replay, DumpJson(event.packages)});
}

// Each rank checks its own GPU, and the first reason to arrive is kept.
void StoreFallback(Database& database, const RankId& id, const Started& event) {
  if (event.fallback.empty()) return;
  const std::string rank = id.rank == 0 ? "" : std::format("rank {}: ", id.rank);
  database.Write(
      "UPDATE _attempt SET fallback = ifnull(fallback, ?3) WHERE run = ?1 AND attempt = ?2",
      {id.run, id.attempt, rank + Abridged(event.fallback, kMaxFallbackBytes)});
}

void StorePoints(Database& database, const RankId& id, const Progress& event) {
  for (const auto& [metric, value] : event.metrics) {
    database.Write("INSERT OR REPLACE INTO _point VALUES (?1, ?2, ?3, ?4)",
                   {id.run, event.step, metric, value});
  }
}

struct LogEnd {
  int64_t position = 0;
  std::string tail;  // The bytes before `position` that are in no piece yet.
};

LogEnd ReadLogEnd(Database& database, const RankId& id) {
  auto row = database.Select("SELECT log_end, log_rest FROM _cursor WHERE run = ?1 AND rank = ?2",
                             {id.run, id.rank});
  return {.position = row.Only().Integer(0), .tail = row.Text(1)};
}

}  // namespace

std::span<const Event> StoreEvents(Database& database, const RankId& id, int64_t first,
                                   std::span<const Event> events) {
  if (events.empty()) return {};
  const int64_t next =
      database
          .Select("SELECT next_event FROM _cursor WHERE run = ?1 AND rank = ?2", {id.run, id.rank})
          .Only()
          .Integer(0);
  if (first > next) {
    throw BadInput(std::format("the report starts at event {}, but {} is due", first, next));
  }
  if (next - first >= std::ssize(events)) return {};

  const std::span<const Event> fresh = events.subspan(next - first);
  for (const Event& event : fresh) {
    const auto* started = std::get_if<Started>(&event);
    if (started != nullptr) StoreFallback(database, id, *started);
    if (id.rank != 0) continue;
    if (started != nullptr) StoreStart(database, id, *started);
    if (const auto* progress = std::get_if<Progress>(&event)) StorePoints(database, id, *progress);
  }
  database.Write("UPDATE _cursor SET next_event = ?3 WHERE run = ?1 AND rank = ?2",
                 {id.run, id.rank, next + std::ssize(fresh)});
  return fresh;
}

void StoreLog(Database& database, const RankId& id, int64_t offset, std::string_view bytes) {
  if (bytes.empty()) return;
  const LogEnd stored = ReadLogEnd(database, id);
  const int64_t end = offset + std::ssize(bytes);
  if (end <= stored.position) return;

  std::string fresh(bytes.substr(std::max<int64_t>(stored.position - offset, 0)));
  if (offset <= stored.position) fresh.insert(0, stored.tail);
  std::string_view rest = fresh;
  while (rest.size() > UnfinishedTail(rest)) {
    std::string_view piece = rest.substr(0, kLogPieceBytes);
    piece.remove_suffix(UnfinishedTail(piece));
    database.Write("INSERT INTO _log VALUES (?1, ?2, ?3, ?4, ?5)",
                   {id.run, id.attempt, id.rank, end - std::ssize(rest), ValidUtf8(piece)});
    rest.remove_prefix(piece.size());
  }
  database.Write(R"(
      UPDATE _cursor SET log_end = ?3, log_rest = CAST(?4 AS BLOB) WHERE run = ?1 AND rank = ?2)",
                 {id.run, id.rank, end, rest});
  database.Write("DELETE FROM _log WHERE run = ?1 AND attempt = ?2 AND rank = ?3 AND position < ?4",
                 {id.run, id.attempt, id.rank, end - kLogBytesKept});
}

std::string LogTail(Database& database, const RankId& id) {
  std::string text;
  auto piece = database.Select(R"(
      SELECT text FROM _log WHERE run = ?1 AND attempt = ?2 AND rank = ?3 ORDER BY position DESC)",
                               {id.run, id.attempt, id.rank});
  while (text.size() < kTailBytes && piece.Next()) text.insert(0, piece.Text(0));
  return LastLines(text, kTailLines, kTailBytes);
}

}  // namespace ablate::server
