// How a tile that is not split leaves: through each warp's patches of shared memory.

#if SPLIT_K == 1

// A patch is a warp's 16 lines of the left operand by PATCH_WIDTH of the right one, laid out as in
// C. Each warp has PATCHES of them, so none waits for another, and it fills one while others drain.
constexpr int kPatchColumns = SWAPS ? 16 : PATCH_WIDTH;
constexpr int kPatchRowBytes = kPatchColumns * sizeof(Element<C_TYPE>);
constexpr int kPatchBytes = 16 * PATCH_WIDTH * sizeof(Element<C_TYPE>);
constexpr int kSlabPatches = WIDTH / PATCH_WIDTH;
constexpr int kPatchRuns = PATCH_WIDTH / 2 / kLanes;  // Of one thread.
constexpr int kPatchesAt = (STAGES * kStageBytes + 1023) / 1024 * 1024;
static_assert(kPatchesAt + kConsumerWarps * PATCHES * kPatchBytes <= kBarriersAt);

// The swizzle that spans one row, as the output's map expects it. It avoids bank conflicts.
INLINE uint OffsetInPatch(uint row, uint column) {
  const uint swizzle = row * kPatchRowBytes / 128 % (kPatchRowBytes / 16) * 16;
  return row * kPatchRowBytes + (column * (uint)sizeof(Element<C_TYPE>) ^ swizzle);
}

INLINE uint OffsetOfRun(int run) {
  const Tile element = FirstOfLane(StepToSum(run * kLanes));
  return OffsetInPatch(element.row, element.column);
}

// Adjacent lanes copy adjacent elements.
INLINE void CopyRaggedPatch(const Output& output, const unsigned char* patch, Tile corner) {
  constexpr int kRowLanes = kPatchColumns < 32 ? kPatchColumns : 32;
  const Tile own = {0, int(Lane() / kRowLanes), int(Lane() % kRowLanes)};
  constexpr int kPatchRows = 16 * PATCH_WIDTH / kPatchColumns;
#pragma unroll 4
  for (int row = 0; row < kPatchRows; row += 32 / kRowLanes) {
    UNROLL for (int column = 0; column < kPatchColumns; column += kRowLanes) {
      const unsigned char* element = patch + OffsetInPatch(own.row + row, own.column + column);
      StoreIfInside(output, Shifted(corner, own.row, own.column), {0, row, column},
                    *(const Results<1>*)element);
    }
  }
}

INLINE void WritePatch(const Output& output, unsigned char* patch, Tile corner,
                       const Results<kLanes>* results) {
  if (!RAGGED && IsElected()) AwaitStores<PATCHES - 1>();
  __syncwarp();
  UNROLL for (int run = 0; run < kPatchRuns; ++run) {
    *(Results<kLanes>*)(patch + OffsetOfRun(run)) = results[run];
  }
  if (!RAGGED) PublishWrites();
  __syncwarp();
  if (RAGGED) {
    CopyRaggedPatch(output, patch, corner);
  } else if (IsElected()) {
    StoreBox(AddressOf(patch), output.map, corner.column, corner.row, corner.product);
  }
}

// Here and below, `warp` counts over all teams, and `round` counts that warp's tiles.
INLINE unsigned char* PatchOf(uint warp, uint round, int slab, int in_slab) {
  const uint patch = ((round * kSlabs + slab) * kSlabPatches + in_slab) % PATCHES;
  return shared_memory + kPatchesAt + (warp * PATCHES + patch) * kPatchBytes;
}

INLINE Tile CornerOfPatch(Tile tile, uint warp, int slab, int in_slab) {
  return ShiftedByLines(tile, FirstLeftLine(warp % (4 * CONSUMERS), slab), in_slab * PATCH_WIDTH);
}

// A residual is as large as the output, and loads from registers would be too few at a time. So a
// warp with patches for its whole share has it copied there, and replaces it with the results.
static_assert(STAGED_POST_OP < 0 || (MAPS_OUTPUT && PATCHES == kSlabs * kSlabPatches));

INLINE void BeginTile(const Output& output, Tile tile, uint warp) {
  if (STAGED_POST_OP < 0 || !IsElected()) return;
  AwaitStores<0>();
  ArriveExpecting(Received(warp), PATCHES * kPatchBytes);
  UNROLL for (int patch = 0; patch < PATCHES; ++patch) {
    const int slab = patch / kSlabPatches, in_slab = patch % kSlabPatches;
    const Tile corner = CornerOfPatch(tile, warp, slab, in_slab);
    LoadBox<false>({AddressOf(PatchOf(warp, 0, slab, in_slab)), Received(warp)}, output.operand_map,
                   corner.column, corner.row, corner.product);
  }
}

INLINE void WriteTile(const Output& output, const Epilogue& epilogue, Tile tile, uint warp,
                      uint round, const Sums& sums) {
  if (STAGED_POST_OP >= 0) AwaitPhase(Received(warp), round % 2);
  UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
    const Tile first = FirstOfLane(CornerOfPatch(tile, warp, slab, 0));
    // Finishing a whole slab first lets the loads of its operands overlap.
    Results<kLanes> results[WIDTH / 2 / kLanes];
    UNROLL for (int run = 0; run < WIDTH / 2 / kLanes; ++run) {
      Place place = PlaceOf(output, first, StepToSum(run * kLanes));
      place.staged = PatchOf(warp, 0, slab, run / kPatchRuns) + OffsetOfRun(run % kPatchRuns);
      results[run] = Finish<kLanes>(epilogue, sums[slab] + run * kLanes, output.data, place);
    }
    UNROLL for (int i = 0; i < kSlabPatches; ++i) {
      WritePatch(output, PatchOf(warp, round, slab, i), CornerOfPatch(tile, warp, slab, i),
                 results + i * kPatchRuns);
    }
  }
}

// Shared memory must outlive the stores that read it.
INLINE void EndOutput() {
  if (MAPS_OUTPUT && IsElected()) AwaitStores<0>();
}

#endif
