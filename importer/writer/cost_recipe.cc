#include "importer/writer/cost_recipe.h"

#include <fmt/core.h>

#include <span>

#include "lib/expr/compiler.h"
#include "lib/model/residual.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"

namespace planreg::internal {
namespace {

// From 0 to 3: how well a row of this length suits vector loads and cache lines.
NamedText AlignmentFeature(std::string_view name, std::string_view size) {
  return {fmt::format("{}_alignment", name),
          fmt::format("({0} % 16 == 0) + ({0} % 32 == 0) + ({0} % 64 == 0)", size)};
}

std::vector<NamedText> ProductSizes() { return {{"b", "b"}, {"m", "m"}, {"n", "n"}, {"k", "k"}}; }

std::vector<NamedText> ProductFeatures() {
  std::vector<NamedText> features = ProductSizes();
  features.insert(features.end(),
                  {{"bytes", "bytes"}, AlignmentFeature("n", "n"), AlignmentFeature("k", "k")});
  return features;
}

// The kernel's tiles are unknown, so the terms offer the usual ones and the fit picks among them.
CostRecipe GenericProductRecipe() {
  CostRecipe recipe = {
      .terms = {{"launch", "1"},
                {"flops", "flops"},
                {"bytes", "bytes"},
                {"depth", "k"},
                {"a_elements", "1.0 * b * m * k"},
                {"b_elements", "1.0 * b * k * n"},
                {"c_elements", "1.0 * b * m * n"},
                {"wide_outputs", "1.0 * b * m * round_up(n, 128)"},
                {"wide_work", "1.0 * b * m * round_up(n, 256) * k"}},
      .features = ProductFeatures(),
      .range = ProductSizes(),
  };
  for (const int tile : {32, 64, 128}) {
    const std::string tiles = fmt::format("b * ceil_div(m, {0}) * ceil_div(n, {0})", tile);
    if (tile > 32)
      recipe.terms.push_back({fmt::format("work_{}", tile), fmt::format("1.0 * k * ({})", tiles)});
    recipe.terms.push_back({fmt::format("waves_{}", tile),
                            fmt::format("1.0 * k * ceil_div({}, compute_units)", tiles)});
  }
  for (const auto& [rows, columns] : {std::pair(16, 64), {64, 16}, {32, 128}, {128, 32}}) {
    recipe.terms.push_back(
        {fmt::format("waves_{}x{}", rows, columns),
         fmt::format("1.0 * k * ceil_div(b * ceil_div(m, {}) * ceil_div(n, {}), compute_units)",
                     rows, columns)});
  }
  recipe.features.insert(recipe.features.end(), {{"outputs", "1.0 * b * m * n"},
                                                 {"m_fill_128", "m / round_up(m, 128)"},
                                                 {"n_fill_64", "n / round_up(n, 64)"},
                                                 {"n_fill_128", "n / round_up(n, 128)"}});
  return recipe;
}

std::vector<NamedText> KeysOf(std::string_view signature) {
  std::vector<NamedText> keys;
  for (const std::string_view name : SizeNamesOf(signature))
    keys.push_back({std::string(name), fmt::format("key.{}", name)});
  return keys;
}

// A kernel may loop over any one key, or do some work once for each such loop.
CostRecipe GenericCustomRecipe(const std::vector<NamedText>& keys) {
  constexpr size_t kMostKeysWithFeatures = 8;
  std::string volume = "1.0";
  for (const NamedText& key : keys) volume += fmt::format(" * max({}, 1)", key.text);
  volume = fmt::format("min({}, 1e30)", volume);
  CostRecipe recipe = {.terms = {{"launch", "1"}, {"volume", volume}},
                       .features = {{"volume", volume}},
                       .range = keys};
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto& [name, text] = keys[i];
    const std::string size = fmt::format("max({}, 1)", text);
    if (keys.size() > 1) recipe.terms.push_back({"along_" + name, size});
    if (keys.size() > 2)
      recipe.terms.push_back({"across_" + name, fmt::format("{} / {}", volume, size)});
    if (i < kMostKeysWithFeatures)
      recipe.features.insert(recipe.features.end(), {keys[i], AlignmentFeature(name, text)});
  }
  return recipe;
}

// What a formula would count if nothing were cut into blocks.
std::string UncutText(const Formula& formula, std::span<const std::string> columns) {
  Formula uncut{.switches = formula.switches};
  for (const Factor& factor : formula.factors)
    uncut.factors.push_back({.columns = factor.columns, .multiplier = factor.multiplier});
  return uncut.Text(columns);
}

}  // namespace

CostRecipe TiledRecipe() {
  CostRecipe recipe = {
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
                {"steps", "steps"},
                {"load_steps", "unit_load * steps"},
                {"wave_steps", "unit_waves * steps"},
                {"waves", "unit_waves"},
                {"groups", "groups"},
                {"flops", "flops"},
                {"bytes", "bytes"},
                {"written_bytes", "written_bytes"}},
      .features = ProductFeatures(),
      .explain = {{"padded_m", "round_up(m, tile_m)"},
                  {"padded_n", "round_up(n, tile_n)"},
                  {"padded_k", "round_up(k, tile_k * split_k)"},
                  {"groups", "groups"},
                  {"thread_utilisation", "m / round_up(m, tile_m) * n / round_up(n, tile_n)"},
                  {"wave_utilisation", "groups / (unit_waves * resident * compute_units)"}},
      .range = ProductSizes(),
  };
  // The terms need all of these anyway. Each rounded-up division is here with both its operands,
  // so that the residual can tell how full the tiles and waves are.
  recipe.features.insert(recipe.features.end(), {{"m_tiles", "ceil_div(m, tile_m)"},
                                                 {"n_tiles", "ceil_div(n, tile_n)"},
                                                 {"k_tiles", "ceil_div(k, tile_k)"}});
  for (const char* name : {"steps", "groups", "unit_load", "unit_waves", "resident",
                           "compute_units", "tile_m", "tile_n", "tile_k", "split_k", "threads"}) {
    recipe.features.push_back({name, name});
  }
  return recipe;
}

std::string ParameterAlias(std::span<const std::string> parameters, size_t index) {
  const std::string& name = parameters[index];
  return IsIdentifier(name) ? "parameter_" + name : fmt::format("parameter{}", index);
}

CostRecipe FoundRecipe(std::string_view signature, std::span<const std::string> parameters,
                       const Tiling& tiling) {
  const std::vector<NamedText> keys = KeysOf(signature);
  std::vector<std::string> columns;
  columns.reserve(keys.size() + parameters.size());
  for (const NamedText& key : keys) columns.push_back(key.text);
  for (size_t i = 0; i < parameters.size(); ++i) columns.push_back(ParameterAlias(parameters, i));

  // In place of one fitted `resident`, the terms offer 1 to 4 work-groups at a time. A blend of
  // those needs fewer samples than a choice among them.
  CostRecipe recipe = {
      .values = {{"groups", tiling.groups.Text(columns)},
                 {"steps", tiling.steps.Text(columns)},
                 {"units",
                  fmt::format("compute_units > 1 ? compute_units : {}", tiling.compute_units)},
                 {"unit_load", "ceil(groups / units)"},
                 {"outputs", UncutText(tiling.groups, columns)},
                 {"loop_length", UncutText(tiling.steps, columns)}},
      .terms = {{"launch", "1"},
                {"steps", "steps"},
                {"load_steps", "steps * unit_load"},
                {"wave_steps_2", "steps * ceil_div(unit_load, 2)"},
                {"wave_steps_3", "steps * ceil_div(unit_load, 3)"},
                {"wave_steps_4", "steps * ceil_div(unit_load, 4)"},
                {"waves", "unit_load"},
                {"groups", "groups"},
                {"work", "outputs * loop_length"},
                {"outputs", "outputs"}},
      .features = {{"steps", "steps"},
                   {"groups", "groups"},
                   {"unit_load", "unit_load"},
                   {"load_steps", "steps * unit_load"},
                   {"wave_fill", "groups / units / unit_load"},
                   {"wave_fill_2", "unit_load / 2 / ceil_div(unit_load, 2)"},
                   {"wave_fill_3", "unit_load / 3 / ceil_div(unit_load, 3)"}},
      .explain = {{"groups", "groups"},
                  {"steps", "steps"},
                  {"wave_utilisation", "groups / units / unit_load"}},
      .range = keys,
  };
  for (const Formula* formula : {&tiling.groups, &tiling.steps}) {
    for (const Factor& factor : formula->factors) {
      if (!factor.divides() || factor.columns.empty()) continue;
      const std::string name = fmt::format("tiles_{}", recipe.features.size());
      const std::string tiles = factor.Text(columns);
      const std::string fill = fmt::format("{} / {} / {}", factor.DividendText(columns),
                                           factor.DivisorText(columns), tiles);
      recipe.features.insert(recipe.features.end(), {{name, tiles}, {name + "_fill", fill}});
    }
  }
  for (const int column : tiling.telling_columns) {
    if (recipe.features.size() < kMaxFeatures)
      recipe.features.push_back({columns[column], columns[column]});
  }
  return recipe;
}

bool IsCountParameter(std::string_view name) {
  return name == "tile_m" || name == "tile_n" || name == "tile_k" || name == "split_k" ||
         name == "threads";
}

CostRecipe GenericRecipe(std::string_view signature) {
  const Operation& operation = OperationNamed(signature);
  if (operation.is_custom()) return GenericCustomRecipe(KeysOf(signature));
  CostRecipe recipe = {.terms = {{"launch", "1"}}};
  if (operation.is_product) recipe = GenericProductRecipe();
  const auto add = [](std::span<const NamedFormula> formulas, std::vector<NamedText>* list) {
    for (const auto& [name, text] : formulas)
      list->push_back({std::string(name), std::string(text)});
  };
  add(operation.cost_terms, &recipe.terms);
  add(operation.cost_features, &recipe.features);
  add(operation.cost_range, &recipe.range);
  return recipe;
}

}  // namespace planreg::internal
