// Rank 0 sends a job's request and its ticket, and at the end an empty message. What comes back
// has the ticket and one of these words as its last parts:
//     says   after what the worker sent
//     ends   after the loss
// An empty message from a rank says that it was interrupted.

#include "tools/test/rank_workers.h"

#include <numeric>
#include <utility>

#include "core/text.h"
#include "tools/ranks/packing.h"

namespace tsrun {
namespace {

/// Messages from other ranks do not end a wait for the workers, so each wait is short.
constexpr int milliseconds_between_looks = 1;

std::string take_last(Workers::Message& message) {
  std::string last = std::move(message.back());
  message.pop_back();
  return last;
}

}  // namespace

RankWorkers::RankWorkers(Ranks& ranks, Workers& own, int count,
                         std::function<bool()> is_interrupted)
    : ranks_(ranks), own_(own), is_interrupted_(std::move(is_interrupted)) {
  for (const std::string& workers : ranks.gather(cat(count))) {
    free_.push_back(std::stoi(workers));
    count_ += free_.back();
  }
}

void RankWorkers::lead(const std::function<void()>& interrupt) {
  const auto has_work = [&] {
    return !waiting_.empty() || std::reduce(free_.begin(), free_.end()) < count_;
  };
  while (has_work() && !is_interrupted_()) {
    hand_out();
    own_.advance(milliseconds_between_looks, is_interrupted_);
    for (int rank = 1; rank < ranks_.count(); ++rank) {
      while (const std::optional<std::string> bytes = ranks_.receive(rank))
        hear(rank, unpack(*bytes), interrupt);
    }
  }
  own_.interrupt();
  for (const auto& [ticket, job] : abroad_) job.on_end(Workers::loss_by_interruption);
  for (int rank = 1; rank < ranks_.count(); ++rank) ranks_.send(rank, {});
}

void RankWorkers::hand_out() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const auto rank = static_cast<int>(std::ranges::max_element(free_) - free_.begin());
    if (free_[rank] == 0) return;
    --free_[rank];
    Workers::Job& job = waiting_.front();
    if (rank == 0) {
      job.on_end = [this, on_end = job.on_end](const std::string& loss) {
        ++free_[0];
        on_end(loss);
      };
      own_.add(std::move(job));
    } else {
      const std::string ticket = cat(tickets_++);
      job.request.push_back(ticket);
      ranks_.send(rank, pack(job.request));
      abroad_.emplace(ticket, std::move(job));
    }
  }
}

void RankWorkers::hear(int rank, Workers::Message message, const std::function<void()>& interrupt) {
  if (message.empty()) {
    if (!is_interrupted_()) interrupt();
    return;
  }
  const std::string word = take_last(message);
  const auto entry = abroad_.find(take_last(message));
  if (word == "says") return entry->second.on_message(message);
  ++free_[rank];
  abroad_.extract(entry).mapped().on_end(message[0]);
}

void RankWorkers::follow() {
  while (!is_interrupted_()) {
    while (const std::optional<std::string> order = ranks_.receive(0)) {
      if (order->empty()) return;
      take(unpack(*order));
    }
    own_.advance(milliseconds_between_looks, is_interrupted_);
  }
  ranks_.send(0, {});
}

void RankWorkers::take(Workers::Message order) {
  const auto tell = [this, ticket = take_last(order)](const char* word, Workers::Message parts) {
    parts.insert(parts.end(), {ticket, word});
    ranks_.send(0, pack(parts));
  };
  own_.add({std::move(order), [tell](const Workers::Message& message) { tell("says", message); },
            [tell](const std::string& loss) { tell("ends", {loss}); }});
}

}  // namespace tsrun
