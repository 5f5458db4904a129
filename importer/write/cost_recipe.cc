#include "importer/write/cost_recipe.h"

namespace planreg::internal {

CostRecipe TiledRecipe() {
  return {
      .values = {{"tile_m", "1"},
                 {"tile_n", "1"},
                 {"tile_k", "1"},
                 {"split_k", "1"},
                 {"threads", "128"},
                 {"groups", "b * ceil_div(m, tile_m) * ceil_div(n, tile_n) * split_k"},
                 {"steps", "ceil_div(ceil_div(k, tile_k), split_k)"},
                 {"written_bytes", "1.0 * b * m * n * (split_k > 1 ? 4 * split_k : c_size)"},
                 {"unit_load", "ceil_div(groups, compute_units)"},
                 {"unit_waves", "ceil_div(unit_load, resident)"}},
      .terms = {{"launch", "1"},
                {"load_steps", "1.0 * unit_load * steps"},
                {"load", "unit_load"},
                {"wave_steps", "1.0 * unit_waves * steps"},
                {"waves", "unit_waves"},
                {"group_steps", "1.0 * groups * steps"},
                {"groups", "groups"},
                {"bytes", "bytes"},
                {"written_bytes", "written_bytes"}},
      .features = {{"m", "m"}, {"n", "n"}, {"k", "k"}, {"groups", "groups"}, {"steps", "steps"}},
      .explain = {{"padded_m", "round_up(m, tile_m)"},
                  {"padded_n", "round_up(n, tile_n)"},
                  {"padded_k", "round_up(k, tile_k * split_k)"},
                  {"groups", "groups"},
                  {"thread_utilisation", "m / round_up(m, tile_m) * n / round_up(n, tile_n)"},
                  {"wave_utilisation", "groups / (unit_waves * resident * compute_units)"}},
      .range = {{"m", "m"}, {"n", "n"}, {"k", "k"}, {"b", "b"}},
  };
}

CostRecipe GenericRecipe(std::string_view signature) {
  if (signature == "conv" || signature == "matmul") {
    return {.terms = {{"launch", "1"}, {"flops", "flops"}, {"bytes", "bytes"}, {"k", "k"}},
            .features = {{"m", "m"}, {"n", "n"}, {"k", "k"}},
            .range = {{"m", "m"}, {"n", "n"}, {"k", "k"}, {"b", "b"}}};
  }
  return {.terms = {{"launch", "1"}, {"flops", "flops"}}, .range = {{"flops", "flops"}}};
}

}  // namespace planreg::internal
