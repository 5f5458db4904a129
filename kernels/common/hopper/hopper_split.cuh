// How a split tile leaves: its parts add up their sums through the cluster's shared memory.
//
// A block has one tile, and a fragment is four sums of each lane of a warp. The parts take turns to
// own a fragment, and the same warp of every other part sends it theirs. The owner adds them in the
// order of the parts, so results repeat bit for bit, and nothing goes through global memory.

#if SPLIT_K > 1

static_assert(TEAMS == 1);
constexpr uint kFragmentBytes = 32 * 4 * sizeof(Sum);
constexpr uint kSlabFragments = WIDTH / 8;
constexpr uint kFragments = kSlabs * kSlabFragments;  // Of one warp.
constexpr uint kRounds = (kFragments + SPLIT_K - 1) / SPLIT_K;
static_assert(kConsumerWarps * kRounds * SPLIT_K * kFragmentBytes <= kBarriersAt);

// Warps start at different parts, which spreads even the narrowest tile over all.
INLINE uint OwnerOf(uint warp, uint fragment) { return (fragment + warp) % SPLIT_K; }

// The fragment that this block owns in a round. In the last round it may not exist.
INLINE uint OwnedIn(uint warp, uint round) {
  return round * SPLIT_K + (Part() + (SPLIT_K - 1) * warp) % SPLIT_K;
}

// Where a part's sums for this lane land in the owner. It overlays the stages.
INLINE Run<Sum, 4>* Mailbox(uint warp, uint round, uint part) {
  return (Run<Sum, 4>*)shared_memory + ((warp * kRounds + round) * SPLIT_K + part) * 32 + Lane();
}

INLINE void ExchangeFragments(uint warp, const Sums& sums) {
  const uint owned = kRounds - (OwnedIn(warp, kRounds - 1) >= kFragments);
  if (IsElected()) ArriveExpecting(Received(warp), owned * (SPLIT_K - 1) * kFragmentBytes);
  ArriveInCluster();
  AwaitCluster();  // Until here, some warp may read its stages.
  UNROLL for (int fragment = 0; fragment < kFragments; ++fragment) {
    const Sum* four = sums[fragment / kSlabFragments] + fragment % kSlabFragments * 4;
    Run<Sum, 4>* mailbox = Mailbox(warp, fragment / SPLIT_K, Part());
    const uint owner = OwnerOf(warp, fragment);
    if (owner == Part()) {
      *mailbox = {four[0], four[1], four[2], four[3]};
    } else {
      Send(AddressOf(mailbox), Received(warp), RankOf(Sharer(), owner), four);
    }
  }
  AwaitPhase(Received(warp), 0);
}

INLINE Run<Sum, 4> AddParts(uint warp, uint round) {
  Run<Sum, 4> total = *Mailbox(warp, round, 0);
  UNROLL for (int part = 1; part < SPLIT_K; ++part) {
    const Run<Sum, 4> sums = *Mailbox(warp, round, part);
    UNROLL for (int i = 0; i < 4; ++i) total.lanes[i] += sums.lanes[i];
  }
  return total;
}

INLINE Tile FirstOfFragment(Tile tile, uint warp, uint fragment) {
  const uint slab = kSlabs > 1 ? fragment / kSlabFragments : 0;
  const uint right_line = (fragment - slab * kSlabFragments) * 8;
  return FirstOfLane(ShiftedByLines(tile, FirstLeftLine(warp, slab), right_line));
}

INLINE void BeginTile(const Output&, Tile, uint) {}

INLINE void WriteTile(const Output& output, const Epilogue& epilogue, Tile tile, uint warp, uint,
                      const Sums& sums) {
  ExchangeFragments(warp, sums);
  // Finishing all before storing any lets the loads of the operands overlap.
  Results<kLanes> results[kRounds][4 / kLanes];
  UNROLL for (int round = 0; round < kRounds; ++round) {
    const Tile first = FirstOfFragment(tile, warp, OwnedIn(warp, round));
    const Run<Sum, 4> total = AddParts(warp, round);
    UNROLL for (int sum = 0; sum < 4; sum += kLanes) {
      const Place place = PlaceOf(output, first, StepToSum(sum));
      results[round][sum / kLanes] =
          Finish<kLanes>(epilogue, total.lanes + sum, output.data, place);
    }
  }
  UNROLL for (int round = 0; round < kRounds; ++round) {
    if (OwnedIn(warp, round) >= kFragments) break;
    const Tile first = FirstOfFragment(tile, warp, OwnedIn(warp, round));
    UNROLL for (int sum = 0; sum < 4; sum += kLanes) {
      StoreIfInside(output, first, StepToSum(sum), results[round][sum / kLanes]);
    }
  }
}

INLINE void EndOutput() {}

#endif
