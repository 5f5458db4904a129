// MIOpenDriver command lines, as scripts hold them and as MIOPEN_ENABLE_LOGGING_CMD prints them.
#include <algorithm>
#include <map>

#include "importer/readers/logs/log_formats.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kDriverName = "MIOpenDriver";
constexpr std::string_view kLoggerName = "LogCmd";  // MIOpen's functions that print commands.

// Each word is a flag's letter, its name and its default. The driver runs with those defaults.
constexpr std::string_view kDriverConvFlags =
    "n:batchsize:100 c:in_channels:3 k:out_channels:32 g:group_count:1 _:spatial_dim:2 F:forw:0 "
    "!:in_d:32 H:in_h:32 W:in_w:32 @:fil_d:3 y:fil_h:3 x:fil_w:3 $:pad_d:0 p:pad_h:0 q:pad_w:0 "
    "#:conv_stride_d:1 u:conv_stride_h:1 v:conv_stride_w:1 ^:dilation_d:1 l:dilation_h:1 "
    "j:dilation_w:1 %:trans_output_pad_d:0 Y:trans_output_pad_h:0 X:trans_output_pad_w:0 "
    "m:mode:conv z:pad_mode:default b:bias:0 I:in_layout:nchw f:fil_layout:nchw O:out_layout:nchw "
    "M:math_type:-1 U:in_cast_type:-1 R:wei_cast_type:-1 T:out_cast_type:-1 "
    // The rest only steer the driver.
    "r:pad_val: i:iter: V:verify: C:verification_cache: t:time: w:wall: s:search: P:printconv: "
    "o:dump_output: d:in_data: e:weights: a:in_bias: D:dout_data: S:solution: G:gpualloc: "
    "Z:tensor_vect: L:vector_length: N:init_output_nan: &:tuning_policy: ~:gpubuffer_check: "
    "Q:use_hip_graph: J:use_hip_graph:";
constexpr std::string_view kDriverBatchNormFlags =
    "n:batchsize:32 c:in_channels:3 D:in_d:0 H:in_h:32 W:in_w:32 m:mode:0 F:forw:0 b:back:0 "
    "L:layout:nchw f:activ_mode:0 "
    // The rest only steer the driver, or change no work.
    "s:save: r:run: A:alpha: B:beta: i:iter: V:verify: t:time: w:wall: P:printconv: G:gpualloc: "
    "x:activ_alpha: y:activ_beta: z:activ_gamma: I:inverse_variance: Q:ping_pong_buffers: "
    "&:tuning_policy: ~:gpubuffer_check: J:use_hip_graph:";

// Quotes, and the separators that a spreadsheet leaves, count as white space.
std::vector<std::string_view> DriverWords(std::string_view text) {
  return internal::SplitWords(text, " \t\"',");
}

// Where the shell would end the command, or another begins.
size_t CommandEnd(std::string_view text) {
  size_t end = std::min({text.find_first_of(";|&>`)"), text.find(" #"), text.size()});
  if (text.substr(end).starts_with('>') && text.substr(0, end).ends_with(" 2")) --end;
  const size_t next = text.substr(0, end).find(kDriverName);
  return next == std::string_view::npos ? end : text.find_last_of(" \t", next) + 1;
}

std::optional<LogRecord> FindDriverRecord(std::string_view line) {
  for (size_t at = line.find(kDriverName); at != std::string_view::npos;
       at = line.find(kDriverName, at + 1)) {
    std::string_view text = line.substr(at + kDriverName.size(), kMaxRecordBytes + 1);
    if (text.starts_with(".exe")) text.remove_prefix(4);
    text = text.substr(0, CommandEnd(text));
    const std::vector<std::string_view> words = DriverWords(text);
    // Anything else only mentions the program.
    if (words.size() < 2 || words[0].data() == text.data() || !words[1].starts_with('-')) continue;
    // A command that MIOpen logged reads differently, so its record starts with the logger's name.
    const size_t logger = line.substr(0, at).rfind(kLoggerName);
    if (logger == std::string_view::npos) return LogRecord{words[0], text};
    const std::string_view logged(line.data() + logger, text.data() + text.size());
    return LogRecord{words[0], logged, !logged.starts_with("LogCmdFind")};
  }
  return std::nullopt;
}

class DriverFlags {
 public:
  // `words` are the operation and its flags; `known` is one of the tables above.
  static Result<DriverFlags> Parse(const std::vector<std::string_view>& words,
                                   std::string_view known) {
    DriverFlags flags;
    std::map<std::string, std::string_view> names;  // By spelling.
    for (const std::string_view entry : internal::SplitWords(known)) {
      const std::vector<std::string_view> parts = internal::SplitAt(entry, ':');
      names[fmt::format("-{}", parts[0])] = names[fmt::format("--{}", parts[1])] = parts[1];
      flags.values_[parts[1]] = parts[2];
    }
    for (size_t i = 1; i < words.size(); ++i) {
      const size_t equals = words[i].find('=');
      const std::string flag(words[i].substr(0, equals));
      const auto name = names.find(flag.starts_with("--") ? internal::LowerCase(flag) : flag);
      if (name == names.end()) return internal::Invalid("unknown flag {}", internal::Quoted(flag));
      if (equals == std::string_view::npos && ++i == words.size()) {
        return internal::Invalid("{} has no value", flag);
      }
      flags.values_[name->second] = internal::LowerCase(words[i].substr(equals + 1));
    }
    return flags;
  }

  const std::string& Text(std::string_view name) const { return values_.at(name); }

  Result<int64_t> Number(std::string_view name, int64_t lowest, int64_t highest = INT32_MAX) const {
    const int64_t number = internal::ToInteger(Text(name)).value_or(INT64_MIN);
    if (number >= lowest && number <= highest) return number;
    return internal::Invalid("--{} is {}, and must be {} to {}", name, internal::Quoted(Text(name)),
                             lowest, highest);
  }

  Result<bool> IsChannelsLast(std::string_view name) const {
    if (internal::HasWord("nchw ncdhw", Text(name))) return false;
    if (internal::HasWord("nhwc ndhwc", Text(name))) return true;
    return internal::Invalid("--{} {} is not supported", name, internal::Quoted(Text(name)));
  }

 private:
  std::map<std::string_view, std::string> values_;
};

Result<ConvAxis> ReadDriverAxis(const DriverFlags& flags, char letter, bool is_transposed) {
  const auto number = [&](std::string_view stem, int64_t lowest) {
    return flags.Number(fmt::format("{}_{}", stem, letter), lowest, INT32_MAX / 2);
  };
  ConvAxis axis;
  PLANREG_ASSIGN(axis.input, number("in", 1));
  PLANREG_ASSIGN(axis.filter, number("fil", 1));
  PLANREG_ASSIGN(axis.stride, number("conv_stride", 1));
  PLANREG_ASSIGN(axis.padding, number("pad", 0));
  PLANREG_ASSIGN(const int64_t spacing, number("dilation", 1));
  axis.dilation = spacing - 1;
  if (!is_transposed) return axis;
  PLANREG_ASSIGN(const int64_t extra, number("trans_output_pad", 0));
  axis.output =
      (axis.input - 1) * axis.stride + (axis.filter - 1) * spacing + 1 - 2 * axis.padding + extra;
  if (axis.output < 1) return internal::Invalid("the padding leaves no output");
  return axis;
}

// The driver heeds the mode only for dense filters, and always pads both sides alike.
Status ApplyPadMode(std::string_view mode, std::vector<ConvAxis>& axes) {
  if (!internal::HasWord("default same valid", mode)) {
    return internal::Invalid("unknown --pad_mode {}", internal::Quoted(mode));
  }
  const auto all = [&](auto test) { return std::all_of(axes.begin(), axes.end(), test); };
  const bool is_dense = all([](const ConvAxis& axis) { return axis.dilation == 0; }) ||
                        all([](const ConvAxis& axis) { return axis.filter == 1; });
  if (mode == "default" || !is_dense) return {};
  for (ConvAxis& axis : axes) {
    const int64_t last_step = (axis.input - 1) % axis.stride + 1;
    axis.padding = mode == "same" ? std::max<int64_t>(axis.filter - last_step, 0) / 2 : 0;
  }
  return {};
}

// MIOpen stores a transposed convolution's weights with the input channels outermost.
std::string_view DriverWeightsTag(bool is_transposed, bool has_groups, bool is_channels_last) {
  constexpr std::string_view kTags[2][2][2] = {{{"abx", "axb"}, {"abx", "abxc"}},
                                               {{"bax", "bxa"}, {"acbx", "acxb"}}};
  return kTags[is_transposed][has_groups][is_channels_last];
}

// All but the direction and the bias.
Result<ProblemText> ReadDriverConv(const DriverFlags& flags, bool is_logged) {
  const bool is_transposed = flags.Text("mode") == "trans";
  if (!is_transposed && flags.Text("mode") != "conv") {
    return internal::Invalid("unknown --mode {}", internal::Quoted(flags.Text("mode")));
  }
  ConvShape shape;
  PLANREG_ASSIGN(shape.batch, flags.Number("batchsize", 1));
  PLANREG_ASSIGN(shape.in_channels, flags.Number("in_channels", 1));
  PLANREG_ASSIGN(shape.out_channels, flags.Number("out_channels", 1));
  PLANREG_ASSIGN(shape.groups, flags.Number("group_count", 0));
  shape.groups = std::max<int64_t>(shape.groups, 1);
  // MIOpen logs the weights' second size, which for a transposed convolution is that of one group.
  if (is_logged && is_transposed) shape.out_channels *= shape.groups;
  PLANREG_ASSIGN(const int64_t rank, flags.Number("spatial_dim", 2, 3));
  std::vector<ConvAxis> axes;
  for (const char letter : std::string_view(rank == 3 ? "dhw" : "hw")) {
    PLANREG_ASSIGN(axes.emplace_back(), ReadDriverAxis(flags, letter, is_transposed));
  }
  if (!is_transposed) PLANREG_TRY(ApplyPadMode(flags.Text("pad_mode"), axes));

  PLANREG_ASSIGN(const bool src_is_last, flags.IsChannelsLast("in_layout"));
  PLANREG_ASSIGN(const bool wei_is_last, flags.IsChannelsLast("fil_layout"));
  PLANREG_ASSIGN(const bool dst_is_last, flags.IsChannelsLast("out_layout"));
  ProblemText problem = {is_transposed ? "deconv" : "conv", {}, ConvDescriptor(shape, axes)};
  problem.Set("stag", src_is_last ? "axb" : "abx");
  problem.Set("wtag", DriverWeightsTag(is_transposed, shape.groups > 1, wei_is_last));
  problem.Set("dtag", dst_is_last ? "axb" : "abx");
  return problem;
}

Translation TranslateDriverConv(const DriverFlags& flags, std::string_view type, bool is_logged) {
  for (const std::string_view cast : {"in_cast_type", "wei_cast_type", "out_cast_type"}) {
    if (flags.Text(cast) != "-1") return internal::Invalid("--{} is not supported", cast);
  }
  PLANREG_ASSIGN(ProblemText common, ReadDriverConv(flags, is_logged));
  PLANREG_ASSIGN(const int64_t math_type, flags.Number("math_type", -1, 1));
  if (math_type == 0 && type == "f32") common.Set("attr-fpmath", "tf32");
  PLANREG_ASSIGN(const int64_t passes, flags.Number("forw", 0, 7));  // A bit each; 0 is all.
  PLANREG_ASSIGN(const int64_t bias, flags.Number("bias", 0));
  const bool is_integer = type == "s8";
  common.Set("dt", is_integer ? "s8:s8:s32" : type);
  std::vector<ProblemText> problems;
  for (const auto& [bit, direction] : {std::pair{1, "FWD_I"}, {2, "BWD_D"}, {4, "BWD_W"}}) {
    if (passes == 0 ? is_integer && bit != 1 : (passes & bit) == 0) continue;
    problems.push_back(common);
    problems.back().Set("dir", direction);
    if (bias != 0 && bit != 2) problems.back().Set("bia-dt", is_integer ? "s32" : type);
  }
  return problems;
}

Translation TranslateDriverBatchNorm(const DriverFlags& flags, std::string_view type) {
  PLANREG_ASSIGN(const int64_t is_spatial, flags.Number("mode", 0, 1));
  PLANREG_ASSIGN(const int64_t forward, flags.Number("forw", 0, 2));
  PLANREG_ASSIGN(const int64_t backward, flags.Number("back", 0, 1));
  PLANREG_ASSIGN(const bool is_channels_last, flags.IsChannelsLast("layout"));
  std::vector<int64_t> dims;
  for (const std::string_view name : {"batchsize", "in_channels", "in_d", "in_h", "in_w"}) {
    PLANREG_ASSIGN(const int64_t size, flags.Number(name, name == "in_d" ? 0 : 1));
    if (size == 0) continue;
    if (is_spatial != 0 || dims.size() < 2) {
      dims.push_back(size);
    } else {  // Per activation: every position has statistics of its own, like a channel.
      dims[1] = std::min<int64_t>(dims[1] * size, int64_t{INT32_MAX} + 1);
    }
  }
  const std::string& activation = flags.Text("activ_mode");
  const bool has_relu = activation == "3";
  if (!has_relu && activation != "0") {
    return internal::Invalid("--activ_mode {} is not supported; only 3, a ReLU, is",
                             internal::Quoted(activation));
  }
  // Asked for both passes, the driver runs the forward one.
  const bool is_backward = backward != 0 && forward == 0;
  const bool is_inference = forward == 2;
  ProblemText problem = {"bnorm", {}, BatchNormDescriptor(dims)};
  problem.Set("dir", is_backward ? "BWD_DW" : (is_inference ? "FWD_I" : "FWD_D"));
  problem.Set("dt", type);
  problem.Set("tag", is_channels_last ? "axb" : "abx");
  problem.Set("flags", fmt::format("{}CH{}", is_inference ? "G" : "", has_relu ? "R" : ""));
  return std::vector{std::move(problem)};
}

Translation TranslateDriverRecord(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kTypeSuffixes[] = {
      {"", "f32"},    {"fp16", "f16"},     {"bfp16", "bf16"},
      {"int8", "s8"}, {"fp16fp32", "f16"}, {"bfp16fp32", "bf16"}};
  const bool is_logged = text.starts_with(kLoggerName);
  if (is_logged) text.remove_prefix(text.rfind(kDriverName));
  std::vector<std::string_view> words = DriverWords(text);
  if (is_logged) words.erase(words.begin());
  const std::string operation = internal::LowerCase(words[0]);
  for (const auto& [suffix, type] : kTypeSuffixes) {
    const bool is_conv = operation == fmt::format("conv{}", suffix);
    if (!is_conv && operation != fmt::format("bnorm{}", suffix)) continue;
    PLANREG_ASSIGN(const DriverFlags flags,
                   DriverFlags::Parse(words, is_conv ? kDriverConvFlags : kDriverBatchNormFlags));
    return is_conv ? TranslateDriverConv(flags, type, is_logged)
                   : TranslateDriverBatchNorm(flags, type);
  }
  return std::vector<ProblemText>();
}

}  // namespace

constinit const LogFormat kMiopenDriverFormat = {kDriverName, FindDriverRecord,
                                                 TranslateDriverRecord};

}  // namespace planreg::importer
