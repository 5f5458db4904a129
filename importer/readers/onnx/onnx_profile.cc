#include "importer/readers/onnx/onnx_profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <utility>

#include "importer/readers/text/text_file.h"
#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using ProfileJson = nlohmann::json;

// Reads [{"float": [1, 4]}, ...]. Throws if the list has another form.
std::vector<OnnxTensor> ProfiledTensors(const ProfileJson& list) {
  // In the order of TensorProto.DataType.
  static const std::vector<std::string_view> kTypeNames = internal::SplitWords(
      "float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 "
      "complex64 complex128 bfloat16");
  std::vector<OnnxTensor> tensors;
  for (const ProfileJson& entry : list) {
    for (const auto& item : entry.items()) {
      const auto name = std::find(kTypeNames.begin(), kTypeNames.end(), item.key());
      OnnxTensor& tensor = tensors.emplace_back();
      tensor.type =
          static_cast<OnnxType>(name == kTypeNames.end() ? 0 : name - kTypeNames.begin() + 1);
      item.value().get_to(tensor.dims);
      for (int64_t& size : tensor.dims) size = std::max<int64_t>(size, 0);
    }
  }
  return tensors;
}

class RunCollector {
 public:
  void Add(const ProfileJson& event) {
    constexpr std::string_view kSuffix = "_kernel_time";
    std::string name = event.value("name", "");
    const auto thread = event.value<int64_t>("tid", 0);
    if (name == "model_run") EndRun(thread);
    const auto arguments = event.find("args");
    if (!name.ends_with(kSuffix) || arguments == event.end() ||
        !arguments->contains("output_type_shape")) {
      return;
    }
    name.resize(name.size() - kSuffix.size());
    // Further calls of a function get a number.
    if (name.starts_with(kInlinedPrefix)) name = name.substr(0, name.find("_token_"));
    unfinished_[thread].emplace_back(
        std::move(name), ProfiledCall{arguments->value("op_name", ""),
                                      ProfiledTensors(arguments->at("input_type_shape")),
                                      ProfiledTensors(arguments->at("output_type_shape"))});
  }

  // ONNX Runtime stops recording at a million events, so the last run may be a part of one.
  std::vector<ProfiledRun> Finish() && {
    if (runs_.empty()) EndRun(-1);
    return std::move(runs_);
  }

 private:
  using NamedCalls = std::vector<std::pair<std::string, ProfiledCall>>;

  // Several threads may each run the model. One that ran no node had others do so.
  void EndRun(int64_t thread) {
    NamedCalls calls = std::exchange(unfinished_[thread], {});
    if (calls.empty()) {
      for (auto& [other, own] : std::exchange(unfinished_, {})) {
        calls.insert(calls.end(), own.begin(), own.end());
      }
    }
    if (calls.empty()) return;
    std::string shapes;
    for (const auto& [name, call] : calls) {
      shapes += name;
      for (const auto* tensors : {&call.inputs, &call.outputs}) {
        for (const OnnxTensor& tensor : *tensors)
          (shapes += ' ') += internal::JoinSizes(tensor.dims);
      }
    }
    const auto [run, is_new] = run_by_shapes_.try_emplace(std::move(shapes), runs_.size());
    if (is_new) {
      ProfiledRun& added = runs_.emplace_back();
      for (size_t i = 0; i < calls.size(); ++i) {
        calls[i].second.order = i;
        added.calls[calls[i].first].push_back(std::move(calls[i].second));
      }
    }
    ++runs_[run->second].repeats;
  }

  std::map<int64_t, NamedCalls> unfinished_;  // By thread.
  std::unordered_map<std::string, size_t> run_by_shapes_;
  std::vector<ProfiledRun> runs_;
};

}  // namespace

Result<std::vector<ProfiledRun>> ReadOnnxProfile(const std::string& path) {
  PLANREG_ASSIGN(const std::string text, ReadDecodedFile(path, kMaxTextFileBytes));
  RunCollector collector;
  const auto take_event = [&](int depth, ProfileJson::parse_event_t step, ProfileJson& value) {
    if (depth != 1 || step != ProfileJson::parse_event_t::object_end) return true;
    collector.Add(value);
    return false;
  };
  try {
    std::ignore = ProfileJson::parse(text, take_event);
  } catch (const ProfileJson::exception& error) {
    const std::string_view cause = error.what();
    return internal::Invalid(
        "{}: this is not a whole profile, as ONNX Runtime's end_profiling writes it: {:.200}", path,
        cause.substr(cause.find(' ') + 1));
  }
  std::vector<ProfiledRun> runs = std::move(collector).Finish();
  if (!runs.empty()) return runs;
  return internal::Invalid(
      "{}: no node in it has shapes; run the model in ONNX Runtime with enable_profiling", path);
}

}  // namespace planreg::importer
