// C = A x B where A has few rows, so that the time goes into reading B once.
//
// A work-group has ROWS rows, 4 * N_LANES columns and one part of k. Its threads form a grid of
// K_LANES x N_LANES, and in each step each loads DEPTH blocks of 4 x 4 elements of B straight into
// registers. Adjacent threads follow B's memory: along k if TRANSPOSED, and else along n. Only A
// goes through local memory, so it may have any strides, as may C. With VECTOR 1, so may B.

#define THREADS (K_LANES * N_LANES)
#define TILE_N (4 * N_LANES)
#define TILE_K (4 * K_LANES * DEPTH)
#define A_FETCHES ((ROWS * TILE_K + THREADS - 1) / THREADS)
// How many rows are added up over the k lanes at a time.
#define ROWS_AT_ONCE (ROWS < 4 ? ROWS : 4)
// The spare quad keeps the k lanes in different banks.
#define SHARE_PITCH (ROWS_AT_ONCE * N_LANES + 1)

typedef struct {
  int batch[4];
  int row;
  int column;
} Strides;

#define STRIDE_PARAMETERS(x) \
  int x##_b0, int x##_b1, int x##_b2, int x##_b3, int x##_row, int x##_column
#define STRIDES(x) \
  { {x##_b0, x##_b1, x##_b2, x##_b3}, x##_row, x##_column }
// To match "@product_args".
#define PRODUCT_PARAMETERS int b1, int b2, int b3, int m, int n, STRIDE_PARAMETERS(c)

INLINE int MatrixOffset(Strides strides, uint matrix, uint b1, uint b2, uint b3) {
  if (matrix < b3) return matrix * strides.batch[3];
  return matrix % b3 * strides.batch[3] + matrix / b3 % b2 * strides.batch[2] +
         matrix / b3 / b2 % b1 * strides.batch[1] + matrix / b3 / b2 / b1 * strides.batch[0];
}

// Elements `first` to `first + 3` of a line of B that is `length` long. Past its end come repeats.
INLINE Sum4 LoadQuad(global const void* b, int line_at, int first, int length, int stride) {
  if (VECTOR == 4) return LoadSum4(B_TYPE, b, line_at + min(first, length - 4));
  const int4 at = line_at + min(first + (int4)(0, 1, 2, 3), (int4)(length - 1)) * stride;
  return (Sum4)(LoadSum(B_TYPE, b, at.x), LoadSum(B_TYPE, b, at.y), LoadSum(B_TYPE, b, at.z),
                LoadSum(B_TYPE, b, at.w));
}

// Four rows of four columns. Rows past k are repeats, which meet zeros in A.
INLINE void LoadBlock(global const void* b, int b_at, Strides strides, int row, int column, int k,
                      int n, Sum4 block[4]) {
#if TRANSPOSED
  Sum4 columns[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    columns[i] = LoadQuad(b, b_at + min(column + i, n - 1) * strides.column, row, k, strides.row);
  }
  block[0] = (Sum4)(columns[0].x, columns[1].x, columns[2].x, columns[3].x);
  block[1] = (Sum4)(columns[0].y, columns[1].y, columns[2].y, columns[3].y);
  block[2] = (Sum4)(columns[0].z, columns[1].z, columns[2].z, columns[3].z);
  block[3] = (Sum4)(columns[0].w, columns[1].w, columns[2].w, columns[3].w);
#else
  UNROLL for (int i = 0; i < 4; ++i) {
    block[i] = LoadQuad(b, b_at + min(row + i, k - 1) * strides.row, column, n, strides.column);
  }
#endif
}

// Fills `tile` with ROWS x TILE_K elements of A, and with zeros past k.
INLINE void StageA(global const void* a, int a_at, Strides strides, int first_row, int first_k,
                   int m, int k, Sum zero_point, local Sum* tile) {
  UNROLL for (int i = 0; i < A_FETCHES; ++i) {
    const uint element = (uint)get_local_id(0) + i * THREADS;
    const int row = min(first_row + (int)(element / TILE_K), m - 1);
    const int column = first_k + element % TILE_K;
    const int at = a_at + row * strides.row + min(column, k - 1) * strides.column;
    const Sum value = LoadSum(A_TYPE, a, at) - zero_point;
    if (ROWS * TILE_K % THREADS == 0 || element < ROWS * TILE_K) {
      tile[element] = column < k ? value : 0;
    }
  }
}

kernel WORK_GROUP(THREADS, 1,
                  1) void small_m(global const void* restrict a, global const void* restrict b,
                                  global void* restrict c, global Sum* restrict partials,
                                  PRODUCT_PARAMETERS, STRIDE_PARAMETERS(a), STRIDE_PARAMETERS(b),
                                  int k, int steps, EPILOGUE_PARAMETERS) {
  local Sum4 a_tile[ROWS][TILE_K / 4];
  local Sum4 shares[K_LANES][SHARE_PITCH];
  const Epilogue epilogue = EPILOGUE;
  const Strides a_strides = STRIDES(a);
  const Strides b_strides = STRIDES(b);
  const Strides c_strides = STRIDES(c);
  const uint thread = get_local_id(0);
  const int k_lane = TRANSPOSED ? thread % K_LANES : thread / N_LANES;
  const int n_lane = TRANSPOSED ? thread / K_LANES : thread % N_LANES;
  const uint row_tiles = (m + ROWS - 1) / ROWS;
  const uint column_tiles = (n + TILE_N - 1) / TILE_N;
  const uint group = get_group_id(0);
  const int first_row = group % row_tiles * ROWS;
  const int first_column = group / row_tiles % column_tiles * TILE_N;
  const int matrix = group / row_tiles / column_tiles;
  const int part = get_group_id(1);
  const int a_at = MatrixOffset(a_strides, matrix, b1, b2, b3);
  const int b_at = MatrixOffset(b_strides, matrix, b1, b2, b3);

  Sum4 sums[ROWS];
  UNROLL for (int row = 0; row < ROWS; ++row) sums[row] = 0;
  const int begin = part * steps * TILE_K;
  const int end = begin + min(steps * TILE_K, k - begin);
  for (int first_k = begin; first_k < end; first_k += TILE_K) {
    Sum4 blocks[DEPTH][4];
    UNROLL for (int i = 0; i < DEPTH; ++i) {
      LoadBlock(b, b_at, b_strides, first_k + 4 * (i * K_LANES + k_lane), first_column + 4 * n_lane,
                k, n, blocks[i]);
    }
    StageA(a, a_at, a_strides, first_row, first_k, m, k, epilogue.a_zero_point, (local Sum*)a_tile);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < DEPTH; ++i) {
      UNROLL for (int row = 0; row < ROWS; ++row) {
        const Sum4 inputs = a_tile[row][i * K_LANES + k_lane];
        sums[row] = MULTIPLY_ADD(inputs.xxxx, blocks[i][0], sums[row]);
        sums[row] = MULTIPLY_ADD(inputs.yyyy, blocks[i][1], sums[row]);
        sums[row] = MULTIPLY_ADD(inputs.zzzz, blocks[i][2], sums[row]);
        sums[row] = MULTIPLY_ADD(inputs.wwww, blocks[i][3], sums[row]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  const int c_at = MatrixOffset(c_strides, matrix, b1, b2, b3);
  const int matrices = (uint)get_num_groups(0) / (row_tiles * column_tiles);
  UNROLL for (int done = 0; done < ROWS; done += ROWS_AT_ONCE) {
    UNROLL for (int i = 0; i < ROWS_AT_ONCE; ++i) {
      shares[k_lane][i * N_LANES + n_lane] = sums[done + i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = thread; i < ROWS_AT_ONCE * TILE_N; i += THREADS) {
      const int row = first_row + done + i / TILE_N;
      const int column = first_column + i % TILE_N;
      if (row >= m || column >= n) continue;
      Sum total = 0;
      UNROLL for (int lane = 0; lane < K_LANES; ++lane) total += ((local Sum*)shares[lane])[i];
      if (get_num_groups(1) > 1) {
        partials[(((long)part * matrices + matrix) * m + row) * n + column] = total;
      } else {
        const Place place = {c_at + row * c_row + column * c_column, column, row};
        Finish(epilogue, total, c, place);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

kernel WORK_GROUP(SUM_PARTS_THREADS, 1,
                  1) void small_m_sum_parts(global const Sum* partials, global void* c, int count,
                                            int parts, int lanes, PRODUCT_PARAMETERS,
                                            EPILOGUE_PARAMETERS) {
  local Sum shares[SUM_PARTS_THREADS];
  const Epilogue epilogue = EPILOGUE;
  const Strides c_strides = STRIDES(c);
  Sum total;
  const int index = SumParts(partials, count, parts, lanes, shares, &total);
  if (index < 0) return;
  const int column = index % n;
  const int row = index / n % m;
  const int c_at = MatrixOffset(c_strides, index / n / m, b1, b2, b3);
  const Place place = {c_at + row * c_row + column * c_column, column, row};
  Finish(epilogue, total, c, place);
}
