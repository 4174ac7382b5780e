#include "client/data/pipeline.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/error.h"
#include "common/base/threads.h"

namespace ablate {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 18;
constexpr size_t kLongestLearnedWord = 256;

// One thread's share of the work.
class Job {
 public:
  virtual ~Job() = default;

  // Runs beside other jobs. Throws BadInput, and keeps nothing of it, for a text that it refuses.
  virtual void Process(const Passage& passage) = 0;
  // Hands on what was processed since the last call. A lane's jobs take turns, in its order.
  virtual void Deliver(const Lane& lane) = 0;
};

using MakeJob = std::function<std::unique_ptr<Job>()>;

// A pass over one lane, which any number of threads may join.
class Pass {
 public:
  Pass(const Lane& lane, const Tokenizer& tokenizer, std::atomic<bool>& failed)
      : lane_(lane), failed_(failed), reader_(lane.corpus, tokenizer, lane.start) {}

  // Returns once nothing is left to read. The job is made on demand, since a small corpus gives
  // most threads nothing.
  void Work(std::unique_ptr<Job>& job, const MakeJob& make_job) {
    while (!failed_) {
      Batch batch = Read();
      try {
        for (Passage& passage : batch.passages) {
          if (!job) job = make_job();
          ExtractText(lane_.corpus, passage);
          if (passage.kind == Passage::Kind::kText) Process(passage, *job);
        }
      } catch (...) {
        batch.error = std::current_exception();
      }
      TakeTurn(batch, job.get());
      if (batch.passages.empty()) return;
    }
  }

  // Throws the error that comes first in the lane.
  void Finish() {
    const MutexLock lock(turn_mutex_);
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct Batch {
    int64_t number = 0;
    std::vector<Passage> passages;
    std::exception_ptr error;  // Follows the passages.
    Bookmark end;
    int64_t bytes_read = 0;
  };

  void Process(Passage& passage, Job& job) const {
    try {
      job.Process(passage);
    } catch (const BadInput& error) {
      RefuseText(lane_.corpus, passage, error.what());
    }
  }

  Batch Read() {
    const MutexLock lock(reader_mutex_);
    Batch batch{.number = batches_read_++};
    try {
      for (size_t bytes = 0; bytes < kBatchBytes && !reader_done_;) {
        std::optional<Passage> passage = reader_.Next();
        reader_done_ = !passage;
        if (!passage) break;
        bytes += sizeof(Passage) + passage->text.size();
        batch.passages.push_back(std::move(*passage));
      }
    } catch (...) {
      batch.error = std::current_exception();
      reader_done_ = true;
    }
    batch.end = reader_.bookmark();
    for (; files_measured_ < batch.end.file; ++files_measured_) {
      std::error_code is_pipe;
      const uintmax_t size =
          std::filesystem::file_size(lane_.corpus.files[files_measured_], is_pipe);
      if (!is_pipe) bytes_measured_ += static_cast<int64_t>(size);
    }
    batch.bytes_read = bytes_measured_ + reader_.position();
    return batch;
  }

  void TakeTurn(const Batch& batch, Job* job) {
    MutexLock lock(turn_mutex_);
    turn_changed_.wait(lock, [&]() ABLATE_REQUIRES(turn_mutex_) { return turn_ == batch.number; });
    if (!error_) error_ = batch.error;
    try {
      if (!error_) Deliver(batch, job);
    } catch (...) {
      error_ = std::current_exception();
    }
    if (error_) failed_ = true;
    ++turn_;
    turn_changed_.notify_all();
  }

  void Deliver(const Batch& batch, Job* job) const {
    if (job != nullptr) job->Deliver(lane_);
    for (const Passage& passage : batch.passages) {
      if (passage.kind != Passage::Kind::kText && lane_.on_skipped) lane_.on_skipped(passage);
    }
    if (lane_.on_batch) lane_.on_batch(batch.end, batch.bytes_read);
  }

  const Lane& lane_;
  std::atomic<bool>& failed_;  // In any lane.

  Mutex reader_mutex_;
  CorpusReader reader_ ABLATE_GUARDED_BY(reader_mutex_);
  bool reader_done_ ABLATE_GUARDED_BY(reader_mutex_) = false;
  int64_t batches_read_ ABLATE_GUARDED_BY(reader_mutex_) = 0;
  size_t files_measured_ ABLATE_GUARDED_BY(reader_mutex_) = 0;
  int64_t bytes_measured_ ABLATE_GUARDED_BY(reader_mutex_) = 0;

  Mutex turn_mutex_;
  std::condition_variable turn_changed_;
  int64_t turn_ ABLATE_GUARDED_BY(turn_mutex_) = 0;
  std::exception_ptr error_ ABLATE_GUARDED_BY(turn_mutex_);
};

// The threads start spread over the lanes, and each moves on to the next as its own ends.
void Run(std::span<const Lane> lanes, const Tokenizer& tokenizer, int threads,
         const MakeJob& make_job) {
  std::atomic<bool> failed = false;
  std::deque<Pass> passes;
  for (const Lane& lane : lanes) passes.emplace_back(lane, tokenizer, failed);
  const auto work = [&](size_t first) {
    std::unique_ptr<Job> job;
    for (size_t i = 0; i < passes.size(); ++i)
      passes[(first + i) % passes.size()].Work(job, make_job);
  };
  {
    std::vector<std::jthread> helpers;
    for (int i = 1; i < threads; ++i) helpers.emplace_back(work, i);
    work(0);
  }
  for (Pass& pass : passes) pass.Finish();
}

class TokenizeJob : public Job {
 public:
  explicit TokenizeJob(const Tokenizer& tokenizer) : encoder_(tokenizer) {}

  void Process(const Passage& passage) override {
    encoder_.Encode(passage.text, ids_, passage.continues);
    ends_.emplace_back(ids_.size(), passage.ends_document);
  }

  void Deliver(const Lane& lane) override {
    size_t begin = 0;
    for (const auto& [end, ends_document] : ends_) {
      if (lane.on_ids) lane.on_ids(std::span(ids_).subspan(begin, end - begin), ends_document);
      begin = end;
    }
    ids_.clear();
    ends_.clear();
  }

 private:
  Encoder encoder_;
  std::vector<int32_t> ids_;
  std::vector<std::pair<size_t, bool>> ends_;
};

class CountJob : public Job {
 public:
  CountJob(const Tokenizer& tokenizer, WordCounts& total) : tokenizer_(tokenizer), total_(total) {}

  void Process(const Passage& passage) override {
    const auto count = [this](std::string_view word) {
      if (word.size() <= kLongestLearnedWord) ++counts_[std::string(word)];
    };
    tokenizer_.Split(passage.text, count, [](int32_t /*added token*/) {}, passage.continues);
  }

  void Deliver(const Lane& /*lane*/) override {
    for (const auto& [word, count] : counts_) total_[word] += count;
    counts_.clear();
  }

 private:
  const Tokenizer& tokenizer_;
  WordCounts& total_;
  WordCounts counts_;
};

}  // namespace

void TokenizeLanes(std::span<const Lane> lanes, const Tokenizer& tokenizer, int threads) {
  Run(lanes, tokenizer, threads, [&] { return std::make_unique<TokenizeJob>(tokenizer); });
}

void TokenizeCorpus(const Corpus& corpus, const Tokenizer& tokenizer, int threads,
                    const PassageSink& sink) {
  const Lane lane{.corpus = corpus, .on_ids = sink};
  TokenizeLanes({&lane, 1}, tokenizer, threads);
}

WordCounts CountWords(const Lane& lane, const Tokenizer& tokenizer, int threads) {
  WordCounts total;
  Run({&lane, 1}, tokenizer, threads, [&] { return std::make_unique<CountJob>(tokenizer, total); });
  return total;
}

}  // namespace ablate
