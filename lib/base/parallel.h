#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace planreg::internal {

// Calls `work` with each index below `count`, on up to one thread for each core, this one included.
template <typename Work>
void ForEachInParallel(size_t count, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  // Where no thread can be started, this policy leaves the work to `get`.
  while (helpers.size() + 1 < std::min<size_t>(std::thread::hardware_concurrency(), count)) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace planreg::internal
