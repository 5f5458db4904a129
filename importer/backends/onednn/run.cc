#include "importer/backends/onednn/run.h"

#include <ctime>
#include <map>

#include "importer/backends/onednn/backend.h"
#include "importer/operations/compare.h"
#include "importer/operations/reference.h"
#include "lib/base/error.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

namespace dnn = onednn::detail;

dnnl::memory PlainOneDnnMemory(const dnnl::engine& engine, const dnn::Dims& dims) {
  dnn::Dims strides(dims.size(), 1);
  for (size_t axis = dims.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * dims[axis];
  return {{dims, dnnl::memory::data_type::f32, strides}, engine};
}

void WriteOneDnnMemory(const std::vector<float>& values, dnnl::stream& stream, dnnl::memory& to) {
  dnnl::memory plain = PlainOneDnnMemory(to.get_engine(), dnn::DimsOf(to.get_desc()));
  auto* mapped = plain.map_data<float>();
  std::copy(values.begin(), values.end(), mapped);
  plain.unmap_data(mapped);
  dnnl::reorder(plain, to).execute(stream, plain, to);
  stream.wait();
}

void ReadOneDnnMemory(dnnl::memory& from, dnnl::stream& stream, std::vector<float>* values) {
  dnnl::memory plain = PlainOneDnnMemory(from.get_engine(), dnn::DimsOf(from.get_desc()));
  dnnl::reorder(from, plain).execute(stream, from, plain);
  stream.wait();
  auto* mapped = plain.map_data<float>();
  std::copy_n(mapped, values->size(), values->begin());
  plain.unmap_data(mapped);
}

// Of the post-op whose operand is called `name`. The chain may hold steps that the problem's lacks.
int OperandArgument(const OneDnnCase& given, std::string_view name) {
  const auto& steps = given.problem.traits().post_ops;
  auto earlier = std::count_if(steps.begin(), steps.begin() + (name.back() - '0'),
                               [](const PostOp& step) { return internal::HasOperand(step.kind); });
  const dnnl::post_ops chain = given.operation.attributes.get_post_ops();
  int index = 0;
  while (chain.kind(index) != dnn::Kind::binary || earlier-- > 0) ++index;
  return DNNL_ARG_ATTR_MULTIPLE_POST_OP(index) | DNNL_ARG_SRC_1;
}

struct OneDnnArgument {
  int id = 0;
  dnn::Desc wanted;  // By the primitive.
  dnn::Desc held;    // By its caller.
};

OneDnnArgument ArgumentFor(const OneDnnCase& given, const dnnl::primitive_desc& description,
                           const HostTensor& tensor) {
  const dnn::Operation& op = given.operation;
  const auto [src, wei, bias, dst] = dnn::ArgumentsOf(op.pass);
  const std::map<std::string_view, std::pair<int, dnn::Desc>> described = {{"src", {src, op.src}},
                                                                           {"wei", {wei, op.wei}},
                                                                           {"bia", {bias, op.bias}},
                                                                           {"dst", {dst, op.dst}}};
  const std::string_view name =
      std::string_view(tensor.name).substr(tensor.name.starts_with("diff_") ? 5 : 0);
  if (const auto found = described.find(name); found != described.end()) {
    const auto& [id, held] = found->second;
    const dnn::Desc wanted = dnn::ArgumentDesc(description, id);
    return {id, wanted, held == dnn::Opened(held) ? wanted : held};
  }
  if (name.starts_with("post")) {
    const int id = OperandArgument(given, name);
    const dnn::Desc wanted = dnn::ArgumentDesc(description, id);
    return {id, wanted, wanted};
  }
#if DNNL_VERSION_MAJOR >= 3
  const int attribute = name.ends_with("scale") ? DNNL_ARG_ATTR_SCALES : DNNL_ARG_ATTR_ZERO_POINTS;
#else
  const int attribute = DNNL_ARG_ATTR_ZERO_POINTS;
#endif
  const dnn::Desc vector(
      tensor.dims,
      tensor.type == DataType::kS32 ? dnnl::memory::data_type::s32 : dnnl::memory::data_type::f32,
      dnnl::memory::format_tag::a);
  return {attribute | described.at(name.substr(0, 3)).first, vector, vector};
}

}  // namespace

Result<OneDnnCase> OneDnnCase::Create(const dnnl::engine& engine, const Problem& problem) {
  std::vector<HostTensor> inputs = RandomInputs(problem, 1);
  PLANREG_ASSIGN(std::vector<HostTensor> expected, ReferenceOutputs(problem, inputs));
  PLANREG_ASSIGN(dnn::Operation operation, ToOneDnnOperation(engine, problem, &inputs));
  return OneDnnCase{problem, std::move(operation), std::move(inputs), std::move(expected)};
}

OneDnnRun::OneDnnRun(const OneDnnCase& given, const dnnl::primitive_desc& description)
    : case_(given),
      description_(description),
      stream_(given.operation.engine),
      uses_processor_time_(given.operation.engine.get_kind() == dnnl::engine::kind::cpu &&
                           OneDnnThreadCount() == 1) {
  Step main{dnnl::primitive(description)};
  std::vector<Step> after;
  for (const HostTensor& input : given.inputs) {
    if (!FindTensor(given.expected, input.name)) AddTensor(input, true, false, &main, &after);
  }
  for (HostTensor output : given.expected) {
    // Fresh memory may hold the right answer from the kernel before.
    constexpr float kUnlikely = 113;
    std::fill(output.values.begin(), output.values.end(), kUnlikely);
    const HostTensor* input = FindTensor(given.inputs, output.name);
    AddTensor(input ? *input : output, input != nullptr, true, &main, &after);
  }
  steps_.push_back(std::move(main));
  steps_.insert(steps_.end(), after.begin(), after.end());
}

void OneDnnRun::AddTensor(const HostTensor& tensor, bool is_read, bool is_written, Step* main,
                          std::vector<Step>* after) {
  const OneDnnArgument argument = ArgumentFor(case_, description_, tensor);
  dnnl::memory held(argument.held, case_.operation.engine);
  WriteOneDnnMemory(tensor.values, stream_, held);
  if (is_written) outputs_.push_back(held);
  dnnl::memory& wanted = main->arguments[argument.id] = held;
  if (argument.wanted == argument.held) return;
  wanted = dnnl::memory(argument.wanted, case_.operation.engine);
  const auto copy = [](const dnnl::memory& from, const dnnl::memory& to) {
    return Step{dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
  };
  if (is_read) {
    steps_.push_back(copy(held, wanted));
  } else {
    WriteOneDnnMemory(tensor.values, stream_, wanted);
  }
  if (is_written) after->push_back(copy(wanted, held));
}

void OneDnnRun::Run(int times) {
  for (int i = 0; i < times; ++i) {
    for (const Step& step : steps_) step.primitive.execute(stream_, step.arguments);
  }
  stream_.wait();
}

Status OneDnnRun::Check() {
  Run(1);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    HostTensor actual = case_.expected[i];
    ReadOneDnnMemory(outputs_[i], stream_, &actual.values);
    PLANREG_TRY(CompareOutputs(case_.problem, case_.expected[i], actual));
  }
  return {};
}

double OneDnnRun::TimeNs() {
  constexpr double kShortestBatchNs = 1e5;
  const auto now_ns = [this] {
    timespec now{};
    clock_gettime(uses_processor_time_ ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
    return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
  };
  for (;; runs_in_batch_ *= 2) {
    const int64_t start_ns = now_ns();
    Run(runs_in_batch_);
    const auto batch_ns = static_cast<double>(now_ns() - start_ns);
    if (batch_ns >= kShortestBatchNs) return batch_ns / runs_in_batch_;
  }
}

}  // namespace planreg::importer
