#include "engine.h"

#include <algorithm>
#include <map>
#include <set>

namespace resnet {

using planreg::Candidate;

planreg::Problem ProblemOf(const Layer& layer, int64_t batch, planreg::DataType type) {
  planreg::Traits traits = {.src_type = type,
                            .wei_type = type,
                            .dst_type = type,
                            .bias_type = type,
                            .src_layout = planreg::Layout::ChannelsLast(),
                            .wei_layout = planreg::Layout::Plain(),
                            .dst_layout = planreg::Layout::ChannelsLast()};
  auto post_op = traits.post_ops.begin();
  if (layer.residual != kNoSlot)
    *post_op++ = {planreg::PostOpKind::kAdd, type, planreg::Granularity::kPerTensor};
  if (layer.has_relu) *post_op = {planreg::PostOpKind::kRelu};
  const planreg::ConvAxis axis = {layer.input.side, layer.filter, layer.stride, layer.padding()};
  return Take(planreg::Problem::Conv({.batch = batch,
                                      .in_channels = layer.input.channels,
                                      .out_channels = layer.output.channels,
                                      .height = axis,
                                      .width = axis},
                                     traits));
}

Engine::Engine(const Network& network, Device* device, std::string cache_folder)
    : device_(device), cache_folder_(std::move(cache_folder)) {
  for (const Layer& layer : network) {
    Stage& stage = stages_.emplace_back(Stage{&layer});
    if (layer.is_pooling()) continue;
    stage.weights = device->Allocate(layer.weights.size() * device->element_bytes());
    stage.bias = device->Allocate(layer.bias.size() * device->element_bytes());
    device->Upload(layer.weights, stage.weights);
    device->Upload(layer.bias, stage.bias);
  }
}

void Engine::OpenRegistry(const std::string& path) {
  planreg::SelectorOptions options = device_->Describe();
  options.allow_nearest_device = true;
  options.operations = {"conv"};
  selector_ = Take(planreg::Selector::Create(Take(planreg::Registry::Open(path)), options));
}

std::string Engine::BestSingleKernel(int64_t batch) const {
  struct Tally {
    size_t layers_after_first = 0;
    double loss_ns = 0;
  };
  std::map<std::string_view, Tally> tallies;
  std::vector<Candidate> ranking(1024);
  for (const Stage& stage : stages_) {
    if (stage.layer->is_pooling()) continue;
    const planreg::Selection found =
        selector_->Select(ProblemOf(*stage.layer, batch, device_->type()), ranking,
                          {.constant_weights = true, .scope = planreg::Scope::kTimed});
    for (const Candidate& candidate : std::span(ranking).first(found.count)) {
      Tally& tally = tallies[candidate.kernel];
      tally.layers_after_first += &stage != &stages_.front();
      tally.loss_ns += candidate.time_ns - ranking[0].time_ns;
    }
  }
  const auto best = std::ranges::max_element(tallies, {}, [](const auto& entry) {
    return std::pair(entry.second.layers_after_first, -entry.second.loss_ns);
  });
  return best == tallies.end() ? "" : std::string(best->first);
}

void Engine::Prepare(int64_t batch, const std::string& fixed_kernel) {
  batch_ = batch;
  AllocateActivations();
  const planreg::Query query = {.constant_weights = true, .kernel = fixed_kernel};
  std::vector<planreg::Plan> plans;
  std::vector<Tensors> tensors;
  std::set<std::string_view> kernels;
  uint64_t workspace_bytes = 1;  // The layers run in order, so they share one workspace.
  for (const Stage& stage : stages_) {
    if (stage.layer->is_pooling()) continue;
    const planreg::Problem problem = ProblemOf(*stage.layer, batch, device_->type());
    Candidate best;
    if (!selector_->Select(problem, {&best, 1}, query).ok())
      throw std::runtime_error(selector_->Explain(problem, query).reason);
    Require(selector_->Resolve(problem, best, &plans.emplace_back()));
    tensors.push_back(TensorsOf(stage));
    workspace_bytes = std::max(workspace_bytes, plans.back().workspace_bytes());
    kernels.insert(best.kernel);
  }
  distinct_kernels_ = kernels.size();
  const std::vector<Work> convolutions =
      device_->Prepare(plans, tensors, device_->Allocate(workspace_bytes), cache_folder_);
  network_ = device_->Record([this, convolutions] {
    auto next = convolutions.begin();
    for (const Stage& stage : stages_) {
      const Layer& layer = *stage.layer;
      if (layer.is_pooling()) {
        device_->EnqueuePooling(layer, batch_, slots_[layer.input.slot], slots_[layer.output.slot]);
      } else {
        (*next++)();
      }
    }
  });
}

void Engine::AllocateActivations() {
  std::array<int64_t, kSlotCount> elements = {};
  for (const Stage& stage : stages_) {
    for (const Activation& used : {stage.layer->input, stage.layer->output})
      elements[used.slot] = std::max(elements[used.slot], used.Elements(batch_));
  }
  for (size_t slot = 0; slot < slots_.size(); ++slot)
    slots_[slot] = device_->Allocate(elements[slot] * device_->element_bytes());
}

Tensors Engine::TensorsOf(const Stage& stage) const {
  const Layer& layer = *stage.layer;
  Tensors tensors = {{"src", slots_[layer.input.slot]},
                     {"wei", stage.weights},
                     {"bia", stage.bias},
                     {"dst", slots_[layer.output.slot]}};
  if (layer.residual != kNoSlot) tensors["post0"] = slots_[layer.residual];
  return tensors;
}

void Engine::SetImages(const std::vector<float>& images) {
  device_->Upload(images, slots_[kImage]);
}

void Engine::Run() {
  network_();
  device_->Finish();
}

std::vector<float> Engine::Output() {
  const Activation& last = stages_.back().layer->output;
  return device_->Download(slots_[last.slot], last.Elements(batch_));
}

}  // namespace resnet
