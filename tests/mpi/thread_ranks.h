#pragma once

#include <barrier>
#include <future>

#include "core/element_cast.h"
#include "core/error.h"
#include "tools/ranks/ranks.h"

namespace tsrun {

/// Ranks that are threads of this process, and so start at no cost. They pass no messages.
class ThreadRanks : public Ranks {
 public:
  /// Gives what `work` gives for each rank.
  template <class Work>
  static auto run(int count, const Work& work) {
    using Result = std::invoke_result_t<Work, ThreadRanks&>;
    Table table(count);
    std::vector<std::future<Result>> futures(count);
    for (int rank = 0; rank < count; ++rank) {
      futures[rank] = std::async(std::launch::async, [&, rank] {
        ThreadRanks ranks({rank, count, rank}, table);
        return work(ranks);
      });
    }
    std::vector<Result> results(count);
    std::ranges::transform(futures, results.begin(), &std::future<Result>::get);
    return results;
  }

  ThreadRanks(const ThreadRanks&) = delete;
  ThreadRanks& operator=(const ThreadRanks&) = delete;
  ~ThreadRanks() override { table_.barrier.arrive_and_drop(); }

  const Seat& seat() const override { return seat_; }
  void send(int /*to*/, std::string /*bytes*/) override { throw Error("no messages"); }
  std::optional<std::string> receive(int /*from*/) override { throw Error("no messages"); }
  std::size_t backlog_bytes() override { return 0; }

  std::vector<std::string> gather_at(std::int64_t occasion, std::string_view own) override {
    ++gathers;
    return meet(occasion, own);
  }

  void add_up(std::int64_t occasion, const Tensor& own, Tensor& total) override {
    ++sums;
    std::fill_n(total.data(), total.bytes(), std::byte{0});
    for (const std::string& part :
         meet(occasion, {reinterpret_cast<const char*>(own.data()), own.bytes()})) {
      with_element_type(own.dtype(), [&]<class T>(T) {
        if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4) {
          for (auto* next = reinterpret_cast<const T*>(part.data()); T & sum : total.elements<T>())
            sum += *next++;
        }
      });
    }
  }

  int gathers = 0;
  int sums = 0;

 private:
  struct Table {
    explicit Table(int count) : barrier(count), occasions(count, -1), parts(count) {}
    std::barrier<> barrier;
    std::vector<std::int64_t> occasions;
    std::vector<std::string> parts;
  };

  ThreadRanks(Seat seat, Table& table) : seat_(seat), table_(table) {}

  std::vector<std::string> meet(std::int64_t occasion, std::string_view own) {
    table_.occasions[rank()] = occasion;
    table_.parts[rank()] = own;
    table_.barrier.arrive_and_wait();
    const bool agrees = std::ranges::count(table_.occasions, occasion) == count();
    std::vector<std::string> parts = table_.parts;
    table_.barrier.arrive_and_wait();
    table_.occasions[rank()] = -1;
    if (!agrees) throw Error("the ranks are out of step");
    return parts;
  }

  Seat seat_;
  Table& table_;
};

}  // namespace tsrun
