// Each field of a shape and of traits must mean what its spelling in a problem's text does.
#include <string.h>

#include "tests/lib/c/check.h"
#include "tests/lib/c/lookup_tests.h"

static void CheckProblemIs(const planreg_problem* problem, const char* spelling) {
  planreg_problem* parsed = NewProblem(spelling);
  char* text;
  char* expected;
  CHECK_OK(planreg_problem_to_text(problem, &text, &last_error));
  CHECK_OK(planreg_problem_to_text(parsed, &expected, &last_error));
  CHECK_TEXT(text, expected);
  CHECK(planreg_problem_same_key(problem, parsed));
  planreg_text_destroy(text);
  planreg_text_destroy(expected);
  planreg_problem_destroy(parsed);
}

static void TestConvShapes(planreg_problem* problem) {
  planreg_conv_shape shape = PLANREG_CONV_SHAPE_INIT;
  CHECK_OK(planreg_problem_set_conv(problem, &shape, NULL, &last_error));
  CheckProblemIs(problem, "conv --dir=FWD_I mb1ic1oc1ih1kh1");
  shape.batch = 3;
  shape.in_channels = 8;
  shape.out_channels = 12;
  shape.groups = 2;
  shape.spatial_rank = 3;
  shape.depth = (planreg_conv_axis){.input = 5, .filter = 2, .stride = 1};
  shape.height = (planreg_conv_axis){.input = 20, .filter = 3, .stride = 2, .padding = 1};
  shape.width =
      (planreg_conv_axis){.input = 30, .filter = 4, .stride = 3, .dilation = 1, .output = 9};
  CHECK_OK(planreg_problem_set_conv(problem, &shape, NULL, &last_error));
  CheckProblemIs(problem,
                 "conv --dir=FWD_I g2mb3ic8oc12_id5kd2sd1pd0_ih20kh3sh2ph1_iw30kw4sw3dw1pw0ow9");
  int64_t size = 0;
  CHECK_OK(planreg_problem_dimension(problem, "oh", &size, &last_error));
  CHECK(size == 10);
  CHECK_FAILS(planreg_problem_dimension(problem, "m", &size, &last_error), PLANREG_NOT_FOUND,
              "'m'");

  shape.spatial_rank = 1;
  shape.depth = shape.height = (planreg_conv_axis)PLANREG_CONV_AXIS_INIT;
  shape.width = (planreg_conv_axis){.input = 8, .filter = 2, .stride = 2};
  CHECK_OK(planreg_problem_set_deconv(problem, &shape, NULL, &last_error));
  CheckProblemIs(problem, "deconv --dir=FWD_I g2mb3ic8oc12iw8kw2sw2ow16");
}

static void TestOtherShapes(planreg_problem* problem) {
  planreg_inner_product_shape layer = PLANREG_INNER_PRODUCT_SHAPE_INIT;
  layer.batch = 2;
  layer.in_channels = 3;
  layer.out_channels = 4;
  layer.spatial_rank = 3;
  layer.depth = 5;
  layer.height = 6;
  layer.width = 7;
  CHECK_OK(planreg_problem_set_inner_product(problem, &layer, NULL, &last_error));
  CheckProblemIs(problem, "ip --dir=FWD_I mb2ic3oc4id5ih6iw7");

  planreg_batch_norm_shape norm = PLANREG_BATCH_NORM_SHAPE_INIT;
  norm.batch = 2;
  norm.channels = 3;
  norm.height = 4;
  norm.width = 5;
  planreg_traits fused = PLANREG_TRAITS_INIT;
  fused.direction = PLANREG_DIRECTION_BACKWARD;
  fused.batch_norm.scale = fused.batch_norm.add_relu = true;
  CHECK_OK(planreg_problem_set_batch_norm(problem, &norm, &fused, &last_error));
  CheckProblemIs(problem, "bnorm --dir=BWD_DW --tag=any --flags=CA mb2ic3ih4iw5eps1e-05");

  SetMatmul(problem, 2, 3, 4);
  CheckProblemIs(problem, "matmul 2x4:4x3");
  CHECK(planreg_problem_operation_count(problem) == 48);
  CHECK(planreg_problem_byte_count(problem) == 4 * (8 + 12 + 6));
  const planreg_matmul_shape padded = {.struct_size = sizeof padded,
                                       .m = 2,
                                       .n = 3,
                                       .k = 4,
                                       .batch_rank = 1,
                                       .src_batch = {5},
                                       .wei_batch = {1},
                                       .src_strides = {16, 8, 1},
                                       .wei_strides = {24, 6, 1},
                                       .dst_strides = {14, 7, 1}};
  CHECK_OK(planreg_problem_set_matmul(problem, &padded, NULL, &last_error));
  CheckProblemIs(problem, "matmul --strides=16x8x1:24x6x1:14x7x1 5x2x4:1x4x3");

  const planreg_dimension dimensions[] = {{"rows", 64}, {"cols", 1000}};
  CHECK_OK(planreg_problem_set_custom(problem, "softmax", dimensions, 2, NULL, &last_error));
  CheckProblemIs(problem, "softmax rows64cols1000");

  const planreg_key keys[] = {{"Window", -1, NULL}, {"dtype", 0, "BF16"}};
  CHECK_OK(planreg_problem_set_keys(problem, "my.attention", keys, 2, NULL, &last_error));
  CheckProblemIs(problem, "my.attention dtype=BF16 window=-1");
  int64_t window = 0;
  char* label = NULL;
  CHECK_OK(planreg_problem_dimension(problem, "WINDOW", &window, &last_error));
  CHECK(planreg_problem_label(problem, "window", &label, NULL) == PLANREG_NOT_FOUND);
  CHECK_OK(planreg_problem_label(problem, "Dtype", &label, &last_error));
  CHECK(window == -1 && strcmp(label, "BF16") == 0);
  planreg_text_destroy(label);
}

static void TestTraits(planreg_problem* problem) {
  const planreg_conv_shape shape = PLANREG_CONV_SHAPE_INIT;
  planreg_traits traits = PLANREG_TRAITS_INIT;
  CHECK_OK(planreg_problem_set_conv(problem, &shape, &traits, &last_error));
  CheckProblemIs(problem, "conv --dir=FWD_I mb1ic1oc1ih1kh1");
  traits.direction = PLANREG_DIRECTION_BACKWARD_DATA;
  traits.math_mode = PLANREG_MATH_TF32;
  traits.deterministic = true;
  CHECK_OK(planreg_problem_set_conv(problem, &shape, &traits, &last_error));
  CheckProblemIs(problem,
                 "conv --dir=BWD_D --attr-fpmath=tf32 --attr-deterministic=true mb1ic1oc1ih1kh1");

  traits = (planreg_traits)PLANREG_TRAITS_INIT;
  traits.src_type = PLANREG_TYPE_U8;
  traits.wei_type = PLANREG_TYPE_S8;
  traits.dst_type = PLANREG_TYPE_F16;
  traits.bias_type = PLANREG_TYPE_BF16;
  traits.src_layout = PLANREG_LAYOUT_CHANNELS_LAST;
  traits.dst_layout = PLANREG_LAYOUT_PLAIN;
  CHECK_OK(planreg_layout_parse("OIhw16i16o", &traits.wei_layout, &last_error));
  traits.src_scale = (planreg_scale){PLANREG_GRANULARITY_COMMON, 0.5F};
  traits.wei_scale.granularity = PLANREG_GRANULARITY_PER_CHANNEL;
  traits.dst_scale = (planreg_scale){PLANREG_GRANULARITY_COMMON, 2};
  traits.src_zero_point = (planreg_zero_point){PLANREG_GRANULARITY_COMMON, 3};
  traits.dst_zero_point.granularity = PLANREG_GRANULARITY_PER_CHANNEL;
  traits.post_ops[0].kind = PLANREG_POST_OP_SUM;
  traits.post_ops[0].scale = 0.25F;
  traits.post_ops[1].kind = PLANREG_POST_OP_CLIP;
  traits.post_ops[1].alpha = -1;
  traits.post_ops[1].beta = 6;
  traits.post_ops[2].kind = PLANREG_POST_OP_MUL;
  traits.post_ops[2].operand_type = PLANREG_TYPE_F32;
  traits.post_ops[2].granularity = PLANREG_GRANULARITY_PER_CHANNEL;
  CHECK_OK(planreg_problem_set_conv(problem, &shape, &traits, &last_error));
  CheckProblemIs(problem,
                 "conv --dir=FWD_I --dt=u8:s8:f16 --bia-dt=bf16 --stag=axb --wtag=OIhw16i16o "
                 "--dtag=abx --attr-scales=src:common:0.5+wei:per_oc+dst:common:2 "
                 "--attr-zero-points=src:common:3+dst:per_dim_1 "
                 "--attr-post-ops=sum:0.25+clip:-1:6+mul:f32:per_oc mb1ic1oc1ih1kh1");
  char* tag;
  CHECK_OK(planreg_layout_to_text(traits.wei_layout, &tag, &last_error));
  CHECK_TEXT(tag, "ABcd16b16a");
  planreg_text_destroy(tag);
}

static void TestEveryType(planreg_problem* problem) {
  static const struct {
    planreg_type type;
    const char* option;
  } kTypes[] = {{PLANREG_TYPE_F16, "f16:"},         {PLANREG_TYPE_BF16, "bf16:"},
                {PLANREG_TYPE_S8, "s8:"},           {PLANREG_TYPE_U8, "u8:"},
                {PLANREG_TYPE_S32, "s32:"},         {PLANREG_TYPE_F64, "f64:"},
                {PLANREG_TYPE_F8_E5M2, "f8_e5m2:"}, {PLANREG_TYPE_F8_E4M3, "f8_e4m3:"},
                {PLANREG_TYPE_S4, "s4:"},           {PLANREG_TYPE_U4, "u4:"},
                {PLANREG_TYPE_F4_E2M1, "f4_e2m1:"}, {PLANREG_TYPE_F4_E3M0, "f4_e3m0:"}};
  const planreg_matmul_shape shape = PLANREG_MATMUL_SHAPE_INIT;
  planreg_traits traits = PLANREG_TRAITS_INIT;
  for (size_t i = 0; i < sizeof kTypes / sizeof *kTypes; ++i) {
    traits.src_type = kTypes[i].type;
    CHECK_OK(planreg_problem_set_matmul(problem, &shape, &traits, &last_error));
    char* text;
    CHECK_OK(planreg_problem_to_text(problem, &text, &last_error));
    CHECK_CONTAINS(text, kTypes[i].option);
    planreg_text_destroy(text);
  }
}

static void TestStructsOfOtherVersions(planreg_problem* problem) {
  planreg_matmul_shape older = PLANREG_MATMUL_SHAPE_INIT;
  older.struct_size = offsetof(planreg_matmul_shape, batch_rank);
  older.m = 2;
  older.batch_rank = 99;  // Past the end of what that caller has.
  CHECK_OK(planreg_problem_set_matmul(problem, &older, NULL, &last_error));
  CheckProblemIs(problem, "matmul 2x1:1x1");

  struct {
    planreg_matmul_shape shape;
    int64_t added;
  } newer = {PLANREG_MATMUL_SHAPE_INIT, 1};
  const size_t bad_sizes[] = {sizeof newer, 0, 13};
  for (int i = 0; i < 3; ++i) {
    newer.shape.struct_size = bad_sizes[i];
    CHECK_INVALID(planreg_problem_set_matmul(problem, &newer.shape, NULL, &last_error),
                  "shape.struct_size");
  }
}

static void TestBadProblems(planreg_problem* problem) {
  planreg_conv_shape shape = PLANREG_CONV_SHAPE_INIT;
  planreg_traits traits = PLANREG_TRAITS_INIT;
  const struct {
    int32_t* field;
    const char* name;
  } enumerations[] = {{&traits.direction, "direction"},
                      {&traits.src_type, "src_type"},
                      {&traits.wei_type, "wei_type"},
                      {&traits.dst_type, "dst_type"},
                      {&traits.bias_type, "bias_type"},
                      {&traits.bias_granularity, "bias_granularity"},
                      {&traits.math_mode, "math_mode"},
                      {&traits.wei_scale.granularity, "wei_scale"},
                      {&traits.dst_zero_point.granularity, "dst_zero_point"},
                      {&traits.post_ops[0].kind, "post-op's kind"}};
  for (size_t i = 0; i < sizeof enumerations / sizeof *enumerations; ++i) {
    *enumerations[i].field += 256;
    CHECK_INVALID(planreg_problem_set_conv(problem, &shape, &traits, &last_error),
                  enumerations[i].name);
    *enumerations[i].field -= 256;
  }
  traits.src_layout = UINT64_MAX;
  CHECK_INVALID(planreg_problem_set_conv(problem, &shape, &traits, &last_error), "layout");
  char* text;
  CHECK_INVALID(planreg_layout_to_text(UINT64_MAX, &text, &last_error), "not a layout");
  CHECK_INVALID(planreg_layout_parse("nchwz", &traits.src_layout, &last_error), "nchwz");
  CHECK_INVALID(planreg_problem_parse(problem, "conv mb1icx", &last_error), "icx");
  const planreg_dimension dimensions[33] = {{"2rows", 0}};
  CHECK_INVALID(planreg_problem_set_custom(problem, "op", dimensions, 1, NULL, &last_error),
                "rows");
  CHECK_INVALID(planreg_problem_set_custom(problem, "op", dimensions, 2, NULL, &last_error),
                "name is null");
  CHECK_INVALID(planreg_problem_set_custom(problem, "op", dimensions, 33, NULL, &last_error),
                "not 33");
  const planreg_key empty = {"dtype", 0, ""};
  CHECK_INVALID(planreg_problem_set_keys(problem, "op", &empty, 1, NULL, &last_error),
                "empty label");

  SetMatmul(problem, 1, 1, 1);
  shape.in_channels = INT64_MAX;
  CHECK_INVALID(planreg_problem_set_conv(problem, &shape, NULL, &last_error), "overflow");
  CHECK_INVALID(planreg_problem_to_text(problem, &text, &last_error), "the problem is empty");
  CHECK(text == NULL && !planreg_problem_same_key(problem, problem));
}

void TestProblems(void) {
  planreg_problem* problem = NewProblem(NULL);
  TestConvShapes(problem);
  TestOtherShapes(problem);
  TestTraits(problem);
  TestEveryType(problem);
  TestStructsOfOtherVersions(problem);
  TestBadProblems(problem);
  planreg_problem_destroy(problem);
}
