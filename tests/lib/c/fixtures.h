#pragma once

// Writes the registries that check.h names. In the shipped one, "Card A" has these matmul kernels,
// timed on all sizes in {60, 256, 1024} that they fit, in nanoseconds:
//
//   small    1,000 + mnk / 100
//   large   20,000 + mnk / 1,000   pinned where n is 7
//   split      500 + mnk / 2,000   needs k % 64 == 0 and a workspace, and is not deterministic
//   slow    ten times `large`      pruned
//   broken  1                      gave a wrong result
//
// It also has the kernel "direct" for conv and "rowwise" for softmax(cols, rows). "Card B" has only
// "other", for matmul. The local registry pins "small" for 1024x1024:1024x1024 on "Card A". The
// third is that of product_registry.h.
void WriteFixtures(void);
