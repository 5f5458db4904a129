// Picks, compiles and keeps launchers for the layers of compiled models. It knows nothing of
// PyTorch. Any thread may use these classes.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <optional>

#include "planreg/cuda.h"

namespace planreg::python {

// How one problem is run.
struct Choice {
  std::string problem;
  std::string kernel;
  std::optional<cuda::Launcher> launcher;
  uint64_t workspace_bytes = 0;
  std::string obstacle;  // Why there is no launcher.
  // If valid, a better kernel is being compiled, and the choice should be made again after that.
  std::shared_future<Status> awaited;
};

struct Estimate {
  std::string kernel;
  double time_ns = 0;
  size_t launches = 0;
  // If the problem leaves the weights' layout open: their axes that are longer than 1, outermost
  // first, as the letters of a tag. Null if they are to be blocked.
  std::optional<std::string> weight_axes;
};

// A registry on one GPU.
class Engine {
 public:
  static Result<std::shared_ptr<Engine>> Create(std::span<const Registry> layers, int ordinal,
                                                bool price_launches, std::string cache_folder);
  Engine(Selector selector, cuda::ProgramCache programs);

  // Of the best plan. It compiles nothing.
  Result<Estimate> Assess(const Problem& problem) const;

  // Takes the best plan that is compiled already, and starts compiling the best of all. Unless
  // `wants_best`, that is not worth it for a small gain. If the problem leaves the weights' layout
  // open, only plans with `weight_axes` count.
  Choice Choose(const Problem& problem, std::string_view weight_axes, bool wants_best);

  // Starts no more compilers, and waits for those that run. A process must not end inside one.
  void Stop();

 private:
  std::shared_future<Status> Compile(Plan plan);

  Selector selector_;
  cuda::ProgramCache programs_;
  std::vector<std::mutex> cores_;
  std::atomic<bool> is_stopped_ = false;
  std::mutex mutex_;
  std::map<std::string, std::shared_future<Status>> compilations_;  // By a plan's programs.
};

// One layer of a model, whose source may vary in size from call to call.
class Layer {
 public:
  // An axis of the result has (source's * scale + offset) / divisor + 1 elements.
  using AxisRule = std::tuple<int64_t, int64_t, int64_t>;

  // `pattern` is a problem's text, in which {0} to {4} stand for the sizes of the source, and {5}
  // to {9} for those of the result. `tensors` has the plan's name for each input.
  Layer(std::shared_ptr<Engine> engine, std::string pattern, std::vector<AxisRule> rules,
        std::vector<std::string> tensors, std::string weight_axes);

  Extents ResultSizes(const Extents& source) const;
  const std::vector<std::string>& tensors() const { return tensors_; }

  // It waits for a compiler only if the problem is deterministic: two kernels may round
  // differently.
  std::shared_ptr<const Choice> Find(const Extents& source, bool wants_best = false);
  // Waits until the best kernel that compiles is ready.
  void Settle(const Extents& source);
  // Records that the launcher which Find last gave did not run.
  void NoteFailure(std::string obstacle);

  // What Find last gave. Call that first.
  std::shared_ptr<const Choice> latest();

 private:
  Choice Choose(const Extents& source, bool wants_best) const;

  std::shared_ptr<Engine> engine_;
  std::string pattern_;
  std::vector<AxisRule> rules_;
  std::vector<std::string> tensors_;
  std::string weight_axes_;
  std::mutex mutex_;
  std::map<Extents, std::shared_ptr<const Choice>> choices_;
  std::shared_ptr<const Choice> latest_;
};

}  // namespace planreg::python
