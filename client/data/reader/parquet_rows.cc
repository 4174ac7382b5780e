#include "client/data/reader/parquet_rows.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "common/base/process.h"
#include "common/base/text/faults.h"

namespace ablate {
namespace {

constexpr int kPipeBytes = 1 << 20;

}  // namespace

ParquetRows::ParquetRows(std::filesystem::path path, const std::optional<std::string>& field)
    : path_(std::move(path)) {
  Pipe pipe = OpenPipe();
  pipe_ = std::move(pipe.read_end);
  fcntl(pipe_.get(), F_SETPIPE_SZ, kPipeBytes);  // Lets the process run ahead, where it is allowed.

  std::string program = SiblingProgram("ablate-parquet");
  std::string file = path_;
  std::string column = field.value_or("");
  std::array<char*, 4> arguments = {program.data(), file.data(), field ? column.data() : nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe.write_end.get(), STDOUT_FILENO);
  const int error =
      posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    ThrowSystemError("start the reader of Parquet and Arrow,", program);
  }
}

ParquetRows::~ParquetRows() {
  if (process_ < 0) return;
  kill(process_, SIGKILL);
  Reap();
}

std::optional<Row> ParquetRows::Next() {
  if (last_.kind == FrameKind::kEnd) return std::nullopt;
  FrameHeader header;
  Receive({reinterpret_cast<char*>(&header), sizeof header});
  if (header.version != kFramesVersion || header.size > kMaxRowBytes) {
    throw Error("ablate-parquet is from another version of ablate; install the two together");
  }
  std::string bytes(header.size, '\0');
  Receive(bytes);
  last_ = header;
  if (header.kind == FrameKind::kBadRow) throw BadRow(path_, header.row, bytes);
  if (header.kind == FrameKind::kBadFile) throw BadFile(path_, header.row, bytes);
  if (header.kind == FrameKind::kEnd) return std::nullopt;
  return Row{std::move(bytes), header.row};
}

void ParquetRows::Receive(std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = read(pipe_.get(), bytes.data(), bytes.size());
    if (count > 0) bytes = bytes.subspan(count);
    if (count < 0 && errno != EINTR) ThrowSystemError("read", path_);
    if (count != 0) continue;
    const int status = Reap();
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGSEGV || WTERMSIG(status) == SIGABRT)) {
      throw BadFile(path_, last_.row + 1, "the data is damaged; fetch the file again");
    }
    throw Error(path_.string() +
                ": ablate-parquet ended early, for lack of memory or after a failed read");
  }
}

int ParquetRows::Reap() {
  int status = 0;
  const pid_t process = std::exchange(process_, -1);
  while (process > 0 && waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace ablate
