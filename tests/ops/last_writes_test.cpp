#include "ops/last_writes.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <random>

using namespace tsrun;

TEST_CASE("last writes that share their parts behave as separate maps") {
  std::mt19937 random(1);
  std::vector<LastWrites> shared(1);
  std::vector<std::map<int, int>> plain(1);
  for (int write = 0; write < 500; ++write) {
    const std::size_t base = random() % shared.size();
    const std::size_t other = random() % shared.size();
    const auto variable = static_cast<int>(random() % 40);
    LastWrites writes = shared[base];
    writes.merge(shared[other], [&](int of, int first, int second) {
      CHECK(first == plain[base].at(of));
      CHECK(second == plain[other].at(of));
      return std::min(first, second);
    });
    writes.set(variable, write);

    std::map<int, int> expected = plain[base];
    for (const auto& [of, last] : plain[other])
      expected[of] = std::min(expected.try_emplace(of, last).first->second, last);
    expected[variable] = write;
    std::vector<std::pair<int, int>> changes;
    for (int of = 0; of < 41; ++of) {
      const int last = expected.contains(of) ? expected[of] : -1;
      CHECK(writes.of(of) == last);
      if (last != shared[base].of(of)) changes.emplace_back(of, last);
    }
    CHECK(writes.since(shared[base]) == changes);
    shared.push_back(writes);
    plain.push_back(expected);
  }
}

TEST_CASE("writes are news once, and again for a lower frame") {
  LastWrites writes;
  for (int variable = 0; variable < 1000; ++variable) writes.set(variable, variable);
  CHECK(writes.news_for(5).size() == 1000);
  CHECK(writes.news_for(6).empty());
  writes.set(700, 1000);
  const std::vector<int> news = writes.news_for(5);
  CHECK(std::ranges::count(news, 1000) == 1);
  CHECK(news.size() <= 10);
  CHECK(writes.news_for(4).size() == 1000);
}
