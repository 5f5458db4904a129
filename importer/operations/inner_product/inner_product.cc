#include "importer/operations/draws/draws.h"
#include "importer/operations/onednn.h"
#include "importer/operations/operation.h"

namespace planreg::importer {
namespace {

Result<Problem> RealisticInnerProduct(RealisticDraw& draw) {
  internal::Random* random = draw.random;
  const int rank = draw.form.RankOr(DrawIndex({80, 2, 16, 2}, random));
  const int64_t side = random->Between(1, 7);
  ScalableSize batch = random->Chance(0.7) ? DrawBatchSize(random) : DrawChannels(64, 8192, random);
  ScalableSize inputs = DrawChannels(16, rank == 0 ? 8192 : 1024, random);
  ScalableSize outputs = DrawChannels(8, 8192, random);
  return draw.Fit({&batch, &inputs, &outputs}, [&] {
    return Problem::InnerProduct({batch.size(), inputs.size(), outputs.size(), rank,
                                  rank > 2 ? side : 1, rank > 1 ? side : 1, rank > 0 ? side : 1},
                                 draw.like.traits());
  });
}

Result<Problem> RaggedInnerProduct(RaggedDraw& draw) {
  internal::Random* random = draw.random;
  const int rank = draw.form.RankOr(random->OneOf({0, 0, 0, 1, 2, 2, 3}));
  const auto side = [&](int axis) { return rank > axis ? random->Between(1, 4) : 1; };
  return Problem::InnerProduct({draw.Size(256), draw.Size(256, draw.alignment),
                                draw.Size(256, draw.alignment), rank, side(2), side(1), side(0)},
                               draw.like.traits());
}

std::vector<Product> InnerProducts(const Problem& problem) {
  return LayerProducts(problem, NamedSizes(problem).Volume('i'), 1);
}

Status InnerProductSums(const Problem& problem, const HostTensor& first, const HostTensor& second,
                        HostTensor* result) {
  const NamedSizes sizes(problem);
  const int64_t mb = sizes["mb"];
  const int64_t oc = sizes["oc"];
  const int64_t features = sizes["ic"] * sizes["id"] * sizes["ih"] * sizes["iw"];
  const float* a = first.values.data();
  const float* b = second.values.data();
  float* c = result->values.data();
  if (result->name == "dst") return OneDnnMultiply({mb, oc, features, false, true}, a, b, c);
  if (result->name == "diff_src") return OneDnnMultiply({mb, features, oc}, a, b, c);
  return OneDnnMultiply({oc, features, mb, true, false}, b, a, c);
}

}  // namespace

constinit const OperationTools kInnerProductTools =
    SummingProducts({.name = "ip",
                     .example = "mb2ic16oc16",
                     .draw_realistic = RealisticBy<RealisticInnerProduct>,
                     .draw_ragged = RaggedBy<RaggedInnerProduct>,
                     .products = InnerProducts,
                     .sums = InnerProductSums,
                     .trains_last = true});

}  // namespace planreg::importer
