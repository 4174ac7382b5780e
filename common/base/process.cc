#include "common/base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <format>
#include <string_view>

#include "common/base/threads.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr int kFirstPrivateDescriptor = kExtraDescriptor + 1;

// All that the child needs, prepared beforehand: it shares its parent's memory until exec, and may
// neither allocate nor lock.
struct Launch {
  pid_t parent;
  std::vector<int> streams;  // What become descriptors 0, 1 and so on.
  std::vector<int> open_descriptors;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  int failure_pipe;
};

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentOf(const Command& command) {
  const std::map<std::string, std::string>& changes = command.environment;
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!changes.contains(name) && !command.unset.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.push_back(std::format("{}={}", name, value));
  return entries;
}

// Those that other threads open meanwhile are close-on-exec; these may be inherited ones that are
// not. Clusters still run kernels without close_range.
std::vector<int> OpenDescriptors() {
  std::vector<int> descriptors;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    if (fd > STDERR_FILENO) descriptors.push_back(fd);
  }
  return descriptors;
}

// A copy that the child's own standard streams cannot overwrite.
Descriptor PrivateCopy(int fd, const fs::path& program) {
  Descriptor copy(fcntl(fd, F_DUPFD_CLOEXEC, kFirstPrivateDescriptor));
  if (!copy) ThrowSystemError("start", program);
  return copy;
}

// Under an inherited SIG_IGN, the kernel discards them.
void KeepExitStatuses() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  if (action.sa_handler == SIG_IGN) signal(SIGCHLD, SIG_DFL);
}

[[noreturn]] void BecomeProgram(const Launch& launch) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launch.parent) _exit(1);  // It died before the request took effect.

  for (const int fd : launch.open_descriptors) fcntl(fd, F_SETFD, FD_CLOEXEC);
  for (int stream = 0; stream < std::ssize(launch.streams); ++stream) {
    dup2(launch.streams[stream], stream);
  }

  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  execve(launch.arguments[0], launch.arguments.data(), launch.environment.data());
  const int cause = errno;
  [[maybe_unused]] const ssize_t written = write(launch.failure_pipe, &cause, sizeof cause);
  _exit(1);
}

// posix_spawn cannot ask for a parent-death signal, and fork would run gRPC's fork handlers. As in
// posix_spawn, signals are blocked so that no handler of the parent runs in the child.
[[gnu::noinline]] pid_t Spawn(const Launch& launch) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions): for the reasons above.
  if (pid == 0) BecomeProgram(launch);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

std::string SignalName(int number) {
  static const std::map<int, std::string_view> names = {
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"},
      {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"}, {SIGUSR1, "SIGUSR1"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  const auto found = names.find(number);
  return found == names.end() ? std::format("signal {}", number) : std::string(found->second);
}

}  // namespace

Pipe OpenPipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) ThrowSystemError("open", "a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string ExitStatus::Describe() const {
  return signal != 0 ? "was killed by " + SignalName(signal)
                     : std::format("exited with code {}", code);
}

ChildProcess::ChildProcess(const Command& command) {
  const fs::path& program = command.program;
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!null) ThrowSystemError("open", "/dev/null");
  const Descriptor in = PrivateCopy(null.get(), program);
  const Descriptor out = PrivateCopy(command.out >= 0 ? command.out : null.get(), program);
  const Descriptor err = PrivateCopy(command.err >= 0 ? command.err : null.get(), program);
  const Descriptor extra = command.extra >= 0 ? PrivateCopy(command.extra, program) : Descriptor();
  std::vector<int> streams = {in.get(), out.get(), err.get()};
  if (extra) streams.push_back(extra.get());
  Pipe failure = OpenPipe();
  failure.write_end = PrivateCopy(failure.write_end.get(), program);

  std::vector<std::string> arguments = command.arguments;
  arguments.insert(arguments.begin(), program);
  std::vector<std::string> environment = EnvironmentOf(command);

  KeepExitStatuses();
  pid_ = Spawn({.parent = getpid(),
                .streams = streams,
                .open_descriptors = OpenDescriptors(),
                .arguments = NullTerminated(arguments),
                .environment = NullTerminated(environment),
                .failure_pipe = failure.write_end.get()});
  if (pid_ < 0) ThrowSystemError("start", program);

  failure.write_end = Descriptor();
  int cause = 0;
  if (TEMP_FAILURE_RETRY(read(failure.read_end.get(), &cause, sizeof cause)) > 0) {
    Reap(0);
    errno = cause;
    ThrowSystemError("start", program);
  }
}

ChildProcess::~ChildProcess() {
  Kill();
  Reap(0);
}

void ChildProcess::Terminate() const {
  if (status_) return;
  kill(pid_, SIGTERM);
  kill(pid_, SIGCONT);
}

void ChildProcess::Kill() const {
  if (status_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // It may have left its group.
}

std::optional<ExitStatus> ChildProcess::Poll() {
  Reap(WNOHANG);
  return status_;
}

ExitStatus ChildProcess::Wait() {
  Reap(0);
  return *status_;
}

void ChildProcess::Reap(int flags) {
  if (status_) return;
  // WNOWAIT keeps the group's number from being reused before the group is killed.
  siginfo_t info{};
  const auto result = TEMP_FAILURE_RETRY(waitid(P_PID, pid_, &info, WEXITED | WNOWAIT | flags));
  if (result == 0 && info.si_pid == 0) return;
  Kill();
  waitpid(pid_, nullptr, 0);
  status_ = info.si_code == CLD_EXITED ? ExitStatus{.code = info.si_status}
                                       : ExitStatus{.signal = info.si_status};
}

std::optional<ProgramOutput> RunToEnd(Command command, std::optional<std::chrono::seconds> patience,
                                      const std::stop_token& stop) {
  // Unlike pipes, these never fill up.
  const Descriptor out(memfd_create("out", MFD_CLOEXEC));
  const Descriptor err(memfd_create("err", MFD_CLOEXEC));
  if (!out || !err) ThrowSystemError("start", command.program);
  command.out = out.get();
  if (command.err < 0) command.err = err.get();
  ChildProcess process(command);
  for (const auto start = std::chrono::steady_clock::now(); !process.Poll();) {
    const bool is_late = patience && std::chrono::steady_clock::now() - start > *patience;
    if (is_late || !Rest(std::chrono::milliseconds(10), stop)) return std::nullopt;
  }
  return ProgramOutput{process.Wait(), ReadFile(std::format("/proc/self/fd/{}", out.get())),
                       ReadFile(std::format("/proc/self/fd/{}", err.get()))};
}

}  // namespace ablate
