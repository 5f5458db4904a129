// Stream-K: a fixed number of work-groups, each with the same amount of work.
//
// They take whole tiles for as long as there is one for everybody. The steps of the remaining tiles
// are then laid end to end, and each work-group takes the next `share` of them, which touch at most
// two tiles. Work-group w leaves its part of remaining tile t in slot w + t, so the parts of a tile
// are adjacent. No work-group waits for another: stream_k_finish adds the parts up. With ATOMIC,
// the parts go straight into C instead.

#define STREAM_PARAMETERS int whole_tiles, DIVISOR_PARAMETERS(tile_steps), DIVISOR_PARAMETERS(share)

kernel WORK_GROUP(THREADS, 1,
                  1) void stream_k_product(global const void* restrict a,
                                           global const void* restrict b, global void* restrict c,
                                           global Sum4* restrict partials, int shared_steps,
                                           STREAM_PARAMETERS, GRID_PARAMETERS, PROBLEM_PARAMETERS,
                                           EPILOGUE_PARAMETERS) {
  local Sum4 buffers[2 * BUFFER_QUADS];
  const Epilogue epilogue = EPILOGUE;
  const Grid grid = GRID;
  const Divisor steps_in_tile = DIVISOR(tile_steps);
  Problem problem = PROBLEM;
  const int group = get_group_id(0);
  const int end = min((group + 1) * share, shared_steps);

  int next_whole = group;
  int position = group * share;
  while (next_whole < whole_tiles || position < end) {
    const bool is_whole = next_whole < whole_tiles;
    int shared_tile = position;
    const int shared_step = TakeDigit(&shared_tile, steps_in_tile);
    const int first_step = is_whole ? 0 : shared_step;
    const int steps = is_whole ? tile_steps : min(tile_steps - first_step, end - position);
    const Tile tile = SelectTile(&problem, grid, is_whole ? next_whole : whole_tiles + shared_tile);

    Sums sums;
    SumSteps(&problem, a, b, epilogue.a_zero_point, tile, first_step, steps, buffers, &sums);
    if (is_whole) {
      FinishTile(&problem, epilogue, c, tile, &sums);
      next_whole += get_num_groups(0);
    } else {
      if (ATOMIC) {
        AddTileAtomically(&problem, c, tile, &sums);
      } else {
        StorePartialTile(&sums, partials, group + shared_tile);
      }
      position += steps;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

kernel WORK_GROUP(FINISH_THREADS, 1, 1) void stream_k_finish(global void* restrict c,
                                                             global const Sum4* restrict partials,
                                                             int lane_shift, STREAM_PARAMETERS,
                                                             GRID_PARAMETERS, PROBLEM_PARAMETERS,
                                                             EPILOGUE_PARAMETERS) {
  local Sum4 lane_sums[FINISH_THREADS];
  const Epilogue epilogue = EPILOGUE;
  const Grid grid = GRID;
  const Divisor steps_in_share = DIVISOR(share);
  Problem problem = PROBLEM;
  const int shared_tile = FinishedTile(lane_shift);
  const int first_group = Divide(shared_tile * tile_steps, steps_in_share);
  const int last_group = Divide((shared_tile + 1) * tile_steps - 1, steps_in_share);
  const Tile tile = SelectTile(&problem, grid, whole_tiles + shared_tile);
  FinishParts(&problem, epilogue, c, tile, partials, first_group + shared_tile,
              last_group - first_group + 1, lane_shift, lane_sums);
}
