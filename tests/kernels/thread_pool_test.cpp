#include "kernels/cpu/thread_pool.h"

#include <doctest/doctest.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <latch>
#include <thread>
#include <vector>

namespace tsrun::cpu {
namespace {

std::ptrdiff_t threads_in_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_CASE("the pool runs each task once, job after job") {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    CHECK(pool.size() == threads);
    for (int job = 0; job < 500; ++job) {
      std::vector<int> runs(job % 23);
      std::vector<int> by_thread(threads);
      pool.run(job % 23, [&](std::int64_t index, int thread) {
        ++runs.at(index);
        ++by_thread.at(thread);
      });
      REQUIRE(runs == std::vector<int>(job % 23, 1));
    }
  }
}

TEST_CASE("what a task throws reaches the caller, and the pool goes on") {
  ThreadPool pool(3);
  std::atomic<int> runs = 0;
  const auto fail_when_odd = [&](std::int64_t index, int /*thread*/) {
    ++runs;
    if (index % 2 == 1) throw std::bad_alloc();
  };
  for (int job = 0; job < 50; ++job) CHECK_THROWS_AS(pool.run(20, fail_when_odd), std::bad_alloc);
  pool.run(20, [&](std::int64_t /*index*/, int /*thread*/) { ++runs; });
  CHECK(runs == 51 * 20);
}

TEST_CASE("all threads take part, also after they have slept") {
  ThreadPool pool(4);
  const auto caller = std::this_thread::get_id();
  for (int job = 0; job < 3; ++job) {
    std::latch all_inside(4);
    std::vector<std::thread::id> ids(4);
    pool.run(4, [&](std::int64_t, int thread) {
      all_inside.arrive_and_wait();
      if (thread != 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      ids.at(thread) = std::this_thread::get_id();
    });
    CHECK((ids[0] == caller));
    CHECK(std::count(ids.begin(), ids.end(), std::thread::id()) == 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

TEST_CASE("no thread starts until there is a task for it") {
  const auto before = threads_in_process();
  ThreadPool pool(8);
  pool.run(1, [](std::int64_t, int) {});
  CHECK(threads_in_process() <= before);
  pool.run(3, [](std::int64_t, int) {});
  CHECK(threads_in_process() <= before + 2);
}

TEST_CASE("the caller does the work when no thread can start") {
  pthread_attr_t usual;
  pthread_attr_t impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
  pthread_setattr_default_np(&impossible);
  std::vector<int> threads(10, -1);
  ThreadPool(4).run(10, [&](std::int64_t index, int thread) { threads[index] = thread; });
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&usual);
  pthread_attr_destroy(&impossible);
  CHECK(threads == std::vector<int>(10, 0));
}

TEST_CASE("the default size follows the CPU affinity") {
  CHECK(ThreadPool(0).size() == available_threads());
  int when_pinned = 0;
  std::thread([&] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof(one), &one) == 0) when_pinned = available_threads();
  }).join();
  CHECK(when_pinned == 1);
}

}  // namespace
}  // namespace tsrun::cpu
