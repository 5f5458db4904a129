#include "lib/problem/text.h"

#include <utility>

#include "tests/lib/problem/support.h"

namespace planreg::testing {
namespace {

using TextPair = std::pair<std::string_view, std::string_view>;

TEST_CASE("problems print in a canonical form that reads back") {
  const TextPair cases[] = {
      {"conv --dir=FWD_I --dt=f16 --stag=axb --dtag=axb mb32ic64ih56oc64oh56kh3ph1", ""},
      {"conv ic3ih224oc64oh112kh7sh2", "conv mb2ic3ih224oc64oh112kh7sh2ph2"},
      {"conv ic64ih56oc128oh28kh1sh2", "conv mb2ic64ih56oc128oh28kh1sh2"},
      {"conv ic8iw2oc8kw3sw2", "conv mb2ic8iw2oc8ow1kw3sw2"},
      {"conv ic8iw10oc8ow4kw3", "conv mb2ic8iw10oc8ow4kw3"},
      {"conv ic8iw10oc8ow4kw3pw0", "conv mb2ic8iw10oc8ow4kw3pw0"},
      {"conv mb1ic8iw10oc8ow4kw3pw(-1)", ""},
      {"conv g32mb1_ic32oc32_ih28oh28kh3sh1dh0ph1_iw28ow28kw3sw1dw0pw1_",
       "conv g32mb1ic32ih28oc32oh28kh3ph1"},
      {"conv mb1ic1oc1ih9kh3dh1iw7kw1", "conv mb1ic1ih9iw7oc1oh5ow7kh3kw1dh1"},
      {"conv mb9mb+1ic4oc4id5kd3pw0sw1", "conv mb1ic4id5oc4od3kd3"},
      {"conv mb0ic1iw1oc1ow1kw1", ""},
      {"--conv --MB=8 --Dir=bwd_wb --CFG=BF16bf16F32 --mode=P --alg=AUTO IC4IW4OC4KW1",
       "conv --dir=BWD_WB --dt=bf16:bf16:f32 mb8ic4iw4oc4ow4kw1"},
      {"conv --dir=FWD_D --bia-dt=f32 --dt=f16 --dt= mb1ic4iw4oc4ow4kw1",
       "conv mb1ic4iw4oc4ow4kw1"},
      {"conv --dir=BWD_D --bia-dt=f32 mb1ic4iw4oc4ow4kw1", "conv --dir=BWD_D mb1ic4iw4oc4ow4kw1"},
      {"conv --stag=nChw16c --wtag=hwigo --dtag=nhwc g2mb1ic4ih4oc4oh4kh1",
       "conv --stag=aBcd16b --wtag=decab --dtag=acdb g2mb1ic4ih4oc4oh4kh1"},
      {"deconv ic4ih5oc8kh3sh2ph1", "deconv mb2ic4ih5oc8oh9kh3sh2ph1"},
      {"deconv ic4ih5oc8oh7kh3sh2", "deconv mb2ic4ih5oc8oh7kh3sh2ph2"},
      {"ip ic64ih7iw7oc128", "ip mb2ic64ih7oc128"},
      {"ip mb8ic32oc4ih0", "ip mb8ic32oc4"},
      {"matmul 12x128x64:1x64x128:12x128x128_n\"qk*12\"", "matmul 12x128x64:1x64x128"},
      {"matmul 8x4:4", "matmul 8x4:4x1"},
      {"matmul --bia_dt=f16 --bia_mask=4 2x3x4:2x4x5",
       "matmul --bia-dt=f16 --bia_mask=4 2x3x4:2x4x5"},
      {"matmul --attr-post-ops=binary_add:bf16:12:abcd 3x6x9x4:3x6x4x8",
       "matmul --attr-post-ops=add:bf16:12 3x6x9x4:3x6x4x8"},
      {"matmul --attr-post-ops=add:f32:6+mul:f32:per_matrix 1x3x4:1x4x5",
       "matmul --attr-post-ops=add:f32:per_tensor+mul:f32:per_matrix 1x3x4:1x4x5"},
      {"matmul --wtag=ba --strides=64x1::16x1 16x32:32x8", ""},
      {"matmul --attr-post-ops=binary_add:f32:2+mul:s8:7+eltwise_gelu+clip_v2:0:1e+20 2x3x4:2x4x5",
       "matmul --attr-post-ops=add:f32:2+mul:s8:per_tensor+gelu_tanh+clip:0:1e20 2x3x4:2x4x5"},
      {"ip --dir=FWD_I --dt=u8:s8:u8 --attr-scales=src:common:0.5+wei:per_oc+dst:common:2 "
       "--attr-zero-points=src:common:-3+dst:per_oc --attr-post-ops=sum:0.5:2+relu:0.1:0:3 "
       "--attr-fpmath=tf32 --attr-deterministic=true mb1ic4oc4",
       ""},
      {"reorder --dt=f32 --stag=abcdef --dtag=acdebf 8x64x1x56x56x1", ""},
      {"softmax --dt=f32 rows64_n3seq_len7n\"head*2\"", "softmax n3rows64seq_len7"},
      {"norm2 --dir=BWD_DW --stag=ba n4", ""},
  };
  for (auto [text, canonical] : cases) {
    CAPTURE(text);
    if (canonical.empty()) canonical = text;
    CHECK(Parsed(text).ToString() == canonical);
    CHECK(Parsed(canonical).ToString() == canonical);
    CHECK(Parsed(text).SameKey(Parsed(canonical)));
  }
}

TEST_CASE("dimensions are the user's, with deduced sizes filled in") {
  using Sizes = std::map<std::string, int64_t>;
  CHECK(DimensionsOf(Parsed("conv g2ic4oc6ih10oh4kh3iw9kw2sw2dw1pw1")) ==
        Sizes{{"g", 2},  {"mb", 2}, {"ic", 4}, {"oc", 6},  {"id", 1},  {"od", 1},
              {"kd", 1}, {"sd", 1}, {"dd", 0}, {"pd", 0},  {"ih", 10}, {"oh", 4},
              {"kh", 3}, {"sh", 1}, {"dh", 0}, {"ph", -2}, {"iw", 9},  {"ow", 5},
              {"kw", 2}, {"sw", 2}, {"dw", 1}, {"pw", 1}});
  CHECK(DimensionsOf(Parsed("ip mb3ic4oc5ih7")) ==
        Sizes{{"mb", 3}, {"ic", 4}, {"oc", 5}, {"id", 1}, {"ih", 7}, {"iw", 7}});
  CHECK(DimensionsOf(Parsed("matmul 2x3x5x7:1x1x7x9")) ==
        Sizes{{"b", 6}, {"m", 5}, {"n", 9}, {"k", 7}});
}

TEST_CASE("names carry counts") {
  const auto name_and_count = [](const std::string& suffix) {
    const auto parsed = Value(internal::ParseProblem("ip ic4oc4" + suffix));
    return parsed.name + " " + std::to_string(parsed.count);
  };
  CHECK(name_and_count("") == " 1");
  CHECK(name_and_count("n\"vit:mm1*12\"") == "vit:mm1 12");
  CHECK(name_and_count("_n\"fc\"*3") == "fc 3");
  CHECK(name_and_count("nconv1*x2") == "conv1*x2 1");
}

TEST_CASE("malformed problems are refused with their cause") {
  const TextPair cases[] = {
      {"", "expected an operation"},
      {"mb1ic3ih8oc8kh3", "expected an operation"},
      {"conv ic3ih8oc8kh3 --dir=FWD_I", "then a descriptor"},
      {"conv ic3ih8 oc8kh3", "one descriptor"},
      {"conv ic3ih8oc8kh3zz4", "unknown key 'zz' at character 13"},
      {"conv ic3ih8oc8kh", "'kh' has no number"},
      {"conv ic3ih8oc8kh3ph-1", "'ph' is negative; only padding and the keys of your own"},
      {"conv _ic3ih8oc8kh3", "character 1"},
      {"conv ic3__ih8oc8kh3", "character 5"},
      {"conv ih8oc8kh3", "ic is missing"},
      {"conv g0ic3ih8oc8kh3", "g is 0"},
      {"conv ic3ih8oc0kh3", "oc is 0"},
      {"conv ic3ih8oc8kh3sh0", "sh is 0"},
      {"conv ic3oc8", "no spatial axis"},
      {"conv ic3oc8ih5kh3iw7", "kw is missing"},
      {"conv ic3oc8id5kd3ih7kh3", "d is given with h alone"},
      {"conv ic3oc8ih2kh5", "oh comes out as -2"},
      {"conv g2ic3oc8ih5kh3", "g2 does not divide"},
      {"conv mb2147483648ic3oc8ih5kh3", "overflow: mb"},
      {"conv mb99999999999999999999ic3oc8ih5kh3", "overflow: 'mb'"},
      {"conv mb2000000000ic2000000000oc8ih5kh3", "overflow: src"},
      {"conv ic1oc1iw9ow2000000000kw1sw2000000000pw0", "overflow: the filter's reach"},
      {"deconv ic1oc1iw2000000000kw1sw2000000000", "overflow: ow"},
      {"matmul 1000000x1000000:1000000x1000000", "operations"},
      {"conv --stag=nhwc ic3oc8iw5kw3", "src: the tag acdb has 4 dimensions"},
      {"conv --stag=NHWC ic3oc8ih5kh3", "capitals"},
      {"conv --stag=abb ic3oc8iw5kw3", "tag 'abb'"},
      {"conv --dt=f17 ic3oc8iw5kw3", "unknown data type 'f17'"},
      {"conv --dt=f16,f32 ic3oc8iw5kw3", "several problems"},
      {"conv --dir=UP ic3oc8iw5kw3", "'--dir=UP'"},
      {"conv --dri=FWD_I ic3oc8iw5kw3", "unknown option"},
      {"conv --attr-post-ops=rleu ic3oc8iw5kw3", "unknown post-op 'rleu'"},
      {"conv --attr-post-ops=relu:x ic3oc8iw5kw3", "'x' is not a number"},
      {"conv --attr-post-ops=relu:nan ic3oc8iw5kw3", "not a number"},
      {"conv --attr-zero-points=src:common:1.5 ic3oc8iw5kw3", "32-bit integer"},
      {"conv --attr-scales=dst:common:0 ic3oc8iw5kw3", "cannot be 0"},
      {"matmul --dir=BWD_D 2x3:3x4", "does not apply to matmul"},
      {"matmul 2x3:4x5", "k differs"},
      {"matmul 2x2x3:3x3x4", "only a 1 broadcasts"},
      {"matmul 2x3:3x4:2x5", "dst must be 2x4"},
      {"matmul --strides=2x1:: 2x3:3x4", "overlap"},
      {"matmul --stag=ab --strides=4x1:: 2x3:3x4", "both a tag and strides"},
      {"norm rows2rows3", "rows is given twice"},
  };
  for (const auto& [text, cause] : cases) {
    CAPTURE(text);
    CheckError(Problem::Parse(text).status(), StatusCode::kInvalidArgument, cause);
  }
  CheckError(Problem::Parse(std::string(70000, 'a')).status(), StatusCode::kLimitExceeded, "65536");
}

TEST_CASE("unsupported options are printed, and refused by name") {
  const std::string conv = " mb2ic4ih4oc4oh4kh1";
  const std::pair<std::string, std::string_view> cases[] = {
      {"conv --attr-post-ops=relu+tanh" + conv, "tanh"},
      {"conv --attr-post-ops=add:f32:5" + conv, "mask 5"},
      {"conv --attr-post-ops=sum:1:0:s8" + conv, "another type"},
      {"conv --dtag=axb --attr-post-ops=add:f32:per_tensor:abx" + conv, "layout of dst"},
      {"conv --attr-post-ops=relu+relu+relu+relu+relu+relu+relu" + conv, "at most 6"},
      {"conv --dir=BWD_D --attr-post-ops=relu" + conv, "backward"},
      {"conv --dir=BWD_W --attr-scales=src:common:2" + conv, "backward"},
      {"conv --attr-scales=src:per_oc" + conv, "src scale"},
      {"conv --attr-scales=wei:per_oc:f16" + conv, "f32"},
      {"conv --attr-zero-points=wei:common:1" + conv, "attr-zero-points"},
      {"conv --attr-dropout=0.5" + conv, "attr-dropout"},
      {"conv --dir=BWD_DW" + conv, "BWD_DW"},
      {"conv --alg=wino" + conv, "wino"},
      {"conv --cfg=u8s8u8_wino" + conv, "Winograd"},
      {"conv --wtag=ABcd2a8b8a2b" + conv, "3 blocks"},
      {"conv --attr-post-ops=add:f32:per_matrix" + conv, "outside matmul"},
      {"matmul --attr-post-ops=add:f32:6:acb 2x3x4:2x4x5", "row-major"},
      {"matmul --bia-dt=f32 --bia_mask=5 2x3x4:2x4x5", "bia_mask"},
  };
  for (const auto& [text, cause] : cases) {
    CAPTURE(text);
    CheckError(Problem::Parse(text).status(), StatusCode::kUnsupported, cause);
    CHECK(Value(internal::ParseProblem(text)).ToString() == text);
  }
}

}  // namespace
}  // namespace planreg::testing
