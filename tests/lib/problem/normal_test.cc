// Keys, variables and tensors, on worked examples.
#include <set>
#include <utility>

#include "lib/problem/layout.h"
#include "lib/problem/tensors.h"
#include "tests/lib/problem/support.h"

namespace planreg::testing {
namespace {

using internal::Slot;
using ProblemPair = std::pair<std::string_view, std::string_view>;

// "m=4 n=8" for "m n".
std::string Values(std::string_view problem, std::initializer_list<std::string_view> names) {
  std::string text;
  for (const std::string_view name : names) {
    text += (text.empty() ? "" : " ") + std::string(name) + "=" +
            std::to_string(static_cast<int64_t>(Read(Parsed(problem), name)));
  }
  return text;
}

// Each as name/kernel name, dimensions, and r or w.
std::string TensorSummary(std::string_view problem) {
  std::string text;
  for (const internal::TensorInfo& tensor : internal::TensorsOf(Parsed(problem))) {
    text += std::string(tensor.name);
    if (tensor.name != tensor.kernel_name) text += "/" + std::string(tensor.kernel_name);
    for (int i = 0; i < tensor.rank; ++i) text += (i ? "x" : ":") + std::to_string(tensor.dims[i]);
    text += std::string(tensor.is_read ? "r" : "") + (tensor.is_written ? "w " : " ");
  }
  return text;
}

TEST_CASE("equivalent spellings share a key") {
  const ProblemPair cases[] = {
      {"conv ic4oc4ih8kh3", "conv --dir=FWD_I --bia-dt=f32 g1ic4oc4ih8kh3"},
      {"conv --wtag=abcde g1ic4oc4ih8kh3", "conv --wtag=oihw ic4oc4ih8kh3"},
      {"conv --stag=nhwc ic4oc4ih8kh3iw1kw1", "conv --stag=axb ic4oc4iw8kw3"},
      {"conv ic4oc4id5kd2ih1kh1iw8kw3", "conv ic4oc4ih5kh2iw8kw3"},
      {"conv ic4oc4iw4kw3sw2", "conv ic4oc4iw4ow1kw3pw0"},
      {"conv ic4oc4iw4kw1dw5", "conv ic4oc4iw4kw1"},
      {"conv --stag=aBx16b ic32oc4ih6kh1", "conv --stag=aBc16b ic32oc4iw36kw1"},
      {"conv --stag=abx ic1oc4ih8kh3", "conv --stag=axb ic1oc4ih8kh3"},
      {"conv --stag=aBx16b ic16oc4ih8kh3", "conv --stag=axb ic16oc4ih8kh3"},
      {"conv --stag=chwn mb1ic4oc4ih8kh3", "conv --stag=nchw mb1ic4oc4ih8kh3"},
      {"ip ic4oc4ih1", "ip ic4oc4"},
      {"ip --attr-post-ops=relu:0.1 --attr-scales=src:common:2 --attr-deterministic=1 ic4oc4",
       "ip --attr-post-ops=relu --attr-scales=src:common:3 ic4oc4"},
      {"matmul 2x3x4x5:2x3x5x6", "matmul 6x1x4x5:6x1x5x6"},
      {"matmul 12x128x64:1x64x32", "matmul 1536x64:64x32"},
      {"matmul --stag=bac 12x1x64:1x64x32", "matmul --stag=ab 12x64:64x32"},
      {"matmul --strides=:1x4: 3x4:4x5", "matmul --wtag=ba 3x4:4x5"},
      {"matmul --strides=24x8x1:: 2x3x4:1x4x5", "matmul --strides=8x1:: 6x4:4x5"},
      {"matmul --strides=99x1:: 1x4:4x5", "matmul --stag=ab 1x4:4x5"},
      {"norm rows2cols3", "norm cols3rows2"},
  };
  for (const auto& [a, b] : cases) {
    CAPTURE(a, b);
    CHECK(Parsed(a).SameKey(Parsed(b)));
    CHECK((internal::KeyOf(Parsed(a)) == internal::KeyOf(Parsed(b))));
  }
}

TEST_CASE("different problems have different keys") {
  const std::string_view texts[] = {
      "conv ic4oc4iw36kw1",
      "conv ic4oc4ih6kh1ph1oh6",
      "conv ic4oc4ih6kh1oh4",
      "conv ic4oc4iw1kw1",
      "conv ic4oc4iw1ow1kw1pw1",
      "ip ic4oc4",
      "deconv --dir=BWD_D ic4oc4iw1kw1",
      "conv --dir=FWD_I ic4oc4iw1kw1",
      "conv --stag=abc ic4oc4iw36kw1",
      "conv --stag=abdc ic4oc4ih6kh1",
      "conv --stag=aBc16b ic4oc4iw36kw1",
      "ip --attr-post-ops=relu ic4oc4",
      "ip --attr-post-ops=add:f32 ic4oc4",
      "ip --attr-post-ops=add:f32:per_oc ic4oc4",
      "ip --attr-fpmath=tf32 ic4oc4",
      "matmul 6x4:4x5",
      "matmul 2x3x4:2x4x5",
      "matmul 1x3x4:2x4x5",
      "matmul --bia-dt=f32 2x3x4:1x4x5",
      "matmul --bia-dt=f32 --bia_mask=1 6x4:4x5",
      "matmul --strides=8x1:: 6x4:4x5",
      "matmul --strides=9x1:: 6x4:4x5",
      "matmul --strides=32x8x1:: 2x3x4:1x4x5",
      "norm a2b3",
      "norm a3b2",
      "norm a2c3",
  };
  std::set<internal::Hash128> keys;
  for (const std::string_view text : texts) {
    CAPTURE(text);
    CHECK(keys.insert(internal::KeyOf(Parsed(text))).second);
  }
}

// Registries store these. A change here needs a new format version.
TEST_CASE("keys never change") {
  const auto key = [](std::string_view text) {
    const Problem problem = Parsed(text);
    return std::to_string(internal::CanonicalBytes(problem).size()) + " " +
           internal::ToHex(internal::KeyOf(problem));
  };
  CHECK(key("conv --dir=FWD_I --dt=f16 --stag=axb --dtag=axb mb32ic64ih56oc64oh56kh3ph1") ==
        "128 d4c15181935987dc6a9c75a49201d721");
  CHECK(key("deconv --dt=u8:s8:f32 --wtag=gOIhw4i4o --attr-scales=wei:per_oc "
            "--attr-post-ops=sum+add:f16:per_oc g2ic16ih5oc8kh3sh2") ==
        "134 990389ec9b5070df28afedf313883e64");
  CHECK(key("ip --dir=BWD_WB --stag=abx mb8ic64ih7oc10") == "128 f59a2ba0f1fd1192caf5a38650ed5d16");
  CHECK(key("matmul --wtag=acb --strides=::4096x40x1 4x16x8:4x8x32") ==
        "132 8031a0926990ed5513f109bdc04f8d7a");
  CHECK(key("reorder --stag=abcdef --dtag=acdebf 8x64x1x56x56x1") ==
        "64 623ade41151accf2d92248dc27bb849b");
  CHECK(key("gemm m=0 dtype=bf16") == "82 e881397e9d7710984840cbca6748eb69");
  CHECK(key("softmax rows64cols1000") == "91 a7f7aaaf385ed1bd8b14b061acf5490a");
}

TEST_CASE("variables describe the normalised problem") {
  const std::string shape = " g2mb3ic4ih9oc10kh3sh2";
  CHECK(Values("conv" + shape, {"b", "m", "n", "k", "icg", "ocg", "oc", "flops", "bytes"}) ==
        "b=2 m=48 n=5 k=18 icg=2 ocg=5 oc=10 flops=17280 bytes=6568");
  CHECK(Values("conv --dir=BWD_D" + shape, {"m", "n", "k", "c_elements", "flops"}) ==
        "m=243 n=2 k=45 c_elements=972 flops=17280");
  CHECK(Values("conv --dir=BWD_W --dt=f16:f32:s8" + shape,
               {"m", "n", "k", "a_size", "b_size", "c_size"}) ==
        "m=18 n=5 k=48 a_size=2 b_size=1 c_size=4");
  CHECK(Values("conv --stag=aBx16b" + shape, {"src_elements", "max_elements"}) ==
        "src_elements=972 max_elements=3888");
  CHECK(Values("deconv --dt=u8:s8:f32" + shape,
               {"direction", "form", "ic", "oc", "ih", "oh", "a_size", "src_size"}) ==
        "direction=2 form=1 ic=10 oc=4 ih=19 oh=9 a_size=1 src_size=4");
  CHECK(Values("matmul 2x3x5x7:1x3x7x9", {"b", "b2", "b3", "wei_stride_b2", "wei_stride_b3"}) ==
        "b=6 b2=2 b3=3 wei_stride_b2=0 wei_stride_b3=63");
  CHECK(Values("reorder --stag=acdebf --dtag=aBcdef8b 2x3x1x4x5x1",
               {"src_inner", "dst_inner", "src_stride_d3", "dst_elements", "dst_blocked"}) ==
        "src_inner=1 dst_inner=1 src_stride_d3=15 dst_elements=320 dst_blocked=1");
  CHECK(Values("norm --attr-scales=dst:common:4 --attr-post-ops=relu+clip:2:6 rows2n3",
               {"n", "rows", "flops", "src_scale_value", "dst_scale_value", "post1_beta"}) ==
        "n=3 rows=2 flops=6 src_scale_value=1 dst_scale_value=4 post1_beta=6");

  CHECK(!internal::FindVariable("matmul", "ic"));
  CHECK(internal::FindVariable("conv", "post0_alpha")->is_launch_constant);
  CHECK(internal::FindSymbol("deconv") == 1);
  CHECK(!internal::FindSymbol("tf32"));
}

TEST_CASE("requirements leave out the form, and keep the sizes of the inputs") {
  const Problem deconv = Parsed("deconv --dt=s8:f16:f32 ic4oc4iw4kw1");
  CHECK((internal::RequirementsOf(deconv) ==
         internal::Requirements{"conv", Direction::kBackwardData, 8, 16}));
  const Problem custom = Parsed("norm rows2cols3");
  CHECK(internal::RequirementsOf(custom).signature == "norm(cols,rows)");
  CHECK(custom.operation() == "norm");
}

TEST_CASE("tensors keep the user's names and dimensions") {
  CHECK(TensorSummary("deconv --attr-scales=wei:per_oc --attr-post-ops=sum+mul:f32:per_oc "
                      "g2ic4oc6iw5kw3") ==
        "src/dst:2x4x5r wei:2x3x2x3r bia:6r dst/src:2x6x7rw wei_scale:6r post1:1x6x1r ");
  CHECK(TensorSummary("ip --dir=BWD_WB ic4oc6ih3") ==
        "src:2x4x3x3r diff_wei/wei:6x4x3x3w diff_bia/bia:6w diff_dst/dst:2x6r ");
  CHECK(TensorSummary("conv --dir=BWD_D ic4oc6iw3kw1") ==
        "diff_src/src:2x4x3w wei:6x4x1r diff_dst/dst:2x6x3r ");
  CHECK(TensorSummary("matmul --bia-dt=f32 1x3x4:2x4x5") ==
        "src:1x3x4r wei:2x4x5r bia:1x3x1r dst:2x3x5w ");
  CHECK(TensorSummary("norm n4").empty());
}

TEST_CASE("open layouts are reported as tags over the user's dimensions") {
  const auto reported = [](std::string_view text, Slot slot, std::string_view tag) {
    const Layout layout = Value(internal::ParseKernelLayout("conv", slot, tag));
    return internal::UserLayout(Parsed(text), slot, layout).ToString();
  };
  CHECK(reported("conv ic4oc4ih8kh1", Slot::kSrc, "axb") == "axb");
  CHECK(reported("conv ic4oc4ih8kh3iw1kw1", Slot::kWei, "axcb") == "cdba");
  CHECK(reported("conv g2ic4oc4ih8kh3", Slot::kWei, "axcb") == "adecb");
  CHECK(reported("deconv ic4oc4ih8kh3", Slot::kWei, "axcb") == "cdab");
  CHECK(reported("conv ic4oc4ih8kh3", Slot::kDst, "any") == "abx");
  CheckError(internal::ParseKernelLayout("conv", Slot::kSrc, "abcdE4e").status(),
             StatusCode::kUnsupported, "merged");
}

TEST_CASE("a custom operation's tags are compared whatever their rank") {
  const auto serves = [](std::string_view given, std::string_view wanted) {
    const Layout layout = Value(internal::ParseKernelLayout("norm(n)", Slot::kSrc, wanted));
    CHECK(internal::IsKernelLayout(layout));
    return internal::ServesAs(Parsed("norm --stag=" + std::string(given) + " n4"), Slot::kSrc,
                              layout);
  };
  CHECK(serves("any", "abx"));
  CHECK(serves("ab", "abx"));
  CHECK(serves("nchw", "abx"));
  CHECK(serves("ba", "ba"));
  CHECK(!serves("ba", "abx"));
  CHECK(!serves("aBx16b", "abx"));
  CHECK(internal::UserLayout(Parsed("norm n4"), Slot::kSrc, internal::kRowMajorLayout) ==
        Layout::Plain());
}

TEST_CASE("a traits expression does not depend on sizes") {
  const auto expression = [](std::string_view text) {
    return internal::TraitsExpression(Parsed(text));
  };
  const std::string nchw = expression("conv --stag=abx --wtag=hwio ic4oc4ih8kh3");
  CHECK(nchw == expression("conv --stag=abx --wtag=wio mb1ic1oc1iw1kw1"));
  CHECK(nchw != expression("conv --stag=axb --wtag=hwio ic1oc4ih8kh3"));
  CHECK(nchw.find("src_layout != 0 && is_layout(src, 'abcdef')") != std::string::npos);
  CHECK(nchw.find("is_layout(wei, 'adefcb') && dst_layout == 0") != std::string::npos);
  CHECK(expression("ip --stag=axb ic4oc4") == expression("ip --stag=axb ic4oc4ih3"));
  CHECK(expression("matmul --wtag=ba 2x3:3x4") == expression("matmul --wtag=acb 5x2x3:5x3x1"));
}

TEST_CASE("values that no parser would give are refused") {
  using enum StatusCode;
  CheckError(Problem::Conv({.spatial_rank = 4}, {}).status(), kInvalidArgument, "spatial rank");
  CheckError(Problem::Conv({.width = {.padding = INT64_MIN}}, {}).status(), kInvalidArgument, "pw");
  CheckError(Problem::Conv({}, {.src_type = DataType{99}}).status(), kInvalidArgument, "unknown");
  CheckError(Problem::Conv({}, {.dst_layout = Layout::FromCode(0711)}).status(), kInvalidArgument,
             "not a layout code");
  CheckError(Problem::Conv({}, {.post_ops = {PostOp{PostOpKind::kAdd}}}).status(), kInvalidArgument,
             "operand's type");
  CheckError(Problem::Matmul({.batch_rank = 5}, {}).status(), kInvalidArgument, "batch rank");
  CheckError(Problem::Matmul({}, {.direction = Direction::kBackwardData}).status(), kUnsupported,
             "BWD_D");
  CheckError(Problem::Custom("conv", {}, {}).status(), kInvalidArgument, "built-in name");
}

}  // namespace
}  // namespace planreg::testing
