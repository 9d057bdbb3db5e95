// Measures what this machine can do at best, for scripts/benchmarks/inference.py:
//   limits THREADS BYTES
// prints the GFLOP/s of float32 multiply-adds, and the GB/s of reading and of copying that many
// bytes.

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

#ifdef __AVX512F__
constexpr int vector_bytes = 64;
#elif defined(__AVX__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif
using Floats [[gnu::vector_size(vector_bytes)]] = float;
struct Line {
  Floats values[4];
};

constexpr int chains = 12;
constexpr int steps = 1'000'000;

/// Keeps the compiler from dropping the work that made `value`.
void use(Floats value) { [[maybe_unused]] volatile const float sink = value[0]; }

void multiply_and_add(float factor) {
  Floats sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = Floats{} + static_cast<float>(i);
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Floats& sum : sums) sum = sum * factor + factor;
  }
  for (const Floats& sum : sums) use(sum);
}

void read(const std::vector<Line>& lines) {
  Line sums{};
  for (const Line& line : lines) {
    for (int i = 0; i < 4; ++i) sums.values[i] += line.values[i];
  }
  for (const Floats& sum : sums.values) use(sum);
}

void copy_half(std::vector<Line>& lines) {
  const std::size_t half = lines.size() / 2;
  for (std::size_t line = 0; line < half; ++line) {
    for (int i = 0; i < 4; ++i) lines[half + line].values[i] = -lines[line].values[i];
  }
}

/// The shortest time in which all threads did `work` together.
template <class Work>
double best_seconds(int threads, const Work& work) {
  using Clock = std::chrono::steady_clock;
  constexpr int rounds = 20;
  constexpr int repeats = 20;
  std::vector<Clock::time_point> marks;
  marks.reserve(rounds + 1);
  std::barrier all(threads, [&]() noexcept { marks.push_back(Clock::now()); });
  const auto repeat = [&](int thread) {
    for (int round = 0; round < rounds; ++round) {
      all.arrive_and_wait();
      for (int i = 0; i < repeats; ++i) work(thread);
    }
    all.arrive_and_wait();
  };
  std::vector<std::jthread> workers;
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(repeat, thread);
  workers.clear();
  Clock::duration best = Clock::duration::max();
  for (int round = 0; round < rounds; ++round)
    best = std::min(best, marks[round + 1] - marks[round]);
  return std::chrono::duration<double>(best).count() / repeats;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const int threads = std::stoi(arguments[1]);
  const double bytes = std::stod(arguments[2]);
  const auto lines = static_cast<std::size_t>(bytes / threads / sizeof(Line));
  std::vector memory(threads, std::vector<Line>(lines));
  const double flops = 2.0 * threads * steps * chains * vector_bytes / sizeof(float);
  const float factor = 1.0F / static_cast<float>(count);
  std::printf("%f %f %f\n",
              flops / best_seconds(threads, [&](int) { multiply_and_add(factor); }) / 1e9,
              bytes / best_seconds(threads, [&](int i) { read(memory[i]); }) / 1e9,
              bytes / best_seconds(threads, [&](int i) { copy_half(memory[i]); }) / 1e9);
}
