// Arithmetic on a square tile of doubles that a block holds in its registers.

const int SIDE = 64;
const int AREA = SIDE * SIDE;
// The threads stand in a square with this side, and each holds every SPACING-th entry of every SPACING-th column.
const int SPACING = 16;
const int HELD = SIDE / SPACING;
// The columns of each operand that a product has in shared memory at once.
const int PANEL = 32;

// Runs `visit(i, j, row, col)` for each entry that this thread holds.
template <class Visit>
__device__ inline void each_held(Visit visit) {
#pragma unroll
    for (int j = 0; j < HELD; j++) {
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            visit(i, j, (int)threadIdx.x % SPACING + i * SPACING, (int)threadIdx.x / SPACING + j * SPACING);
        }
    }
}

// A whole tile in global memory. Other blocks write these, so they are read past this block's own cache.
struct Stored {
    double* entries;

    __device__ double operator()(int row, int col) const { return __ldcg(entries + row + col * SIDE); }
};

struct Tile {
    double held[HELD][HELD];

    template <class Source>
    __device__ void load(Source source) {
        each_held([&](int i, int j, int row, int col) { held[i][j] = source(row, col); });
    }

    __device__ void clear() {
        each_held([&](int i, int j, int, int) { held[i][j] = 0; });
    }

    __device__ void store(Stored to) const {
        each_held([&](int i, int j, int row, int col) { to.entries[row + col * SIDE] = held[i][j]; });
    }

    // Subtracts A Bᵀ.
    template <class Left, class Right>
    __device__ void subtract_product(Left left, Right right) {
        double *of_left = shared, *of_right = shared + PANEL * SIDE;
        for (int first = 0; first < SIDE; first += PANEL) {
#pragma unroll
            for (int round = 0; round < PANEL * SIDE / THREADS; round++) {
                const int index = round * THREADS + threadIdx.x;
                of_left[index] = left(index % SIDE, first + index / SIDE);
                of_right[index] = right(index % SIDE, first + index / SIDE);
            }
            __syncthreads();
#pragma unroll 8
            for (int term = 0; term < PANEL; term++) {
                each_held([&](int i, int j, int row, int col) {
                    held[i][j] -= of_left[row + term * SIDE] * of_right[col + term * SIDE];
                });
            }
            __syncthreads();
        }
    }

    // Gaussian elimination on the first `size` columns of the lower triangle, with zeros above it. The same row
    // operations build the transposed inverse above the diagonal, so one pass gives both.
    //
    // If it factorises, the tile is symmetric, and its lower triangle becomes the Cholesky factor. Otherwise that triangle
    // is the factor already. `inverse_diagonal` takes the inverse's diagonal in this thread's columns. Returns whether
    // every pivot was positive and finite.
    template <bool FACTORISES>
    __device__ bool eliminate(int size, double (&inverse_diagonal)[HELD]) {
        const int across = threadIdx.x / SPACING;
        bool is_definite = true;
        double pivots[HELD];
#pragma unroll
        for (int group = 0; group < HELD; group++) {
            pivots[group] = 1;
            for (int within = 0; within < min(SPACING, size - group * SPACING); within++) {
                const int step = group * SPACING + within;
                // Two buffers take turns, so that a step needs only one barrier.
                double* column = shared + step % 2 * SIDE;
                if (across == within) {
                    each_held([&](int i, int j, int row, int) {
                        if (j == group) column[row] = held[i][j];
                    });
                }
                __syncthreads();
                const double pivot = column[step], reciprocal = 1 / pivot;
                is_definite &= pivot > 0 && is_finite(pivot);
                if (across == within) pivots[group] = pivot;
                each_held([&](int i, int j, int row, int col) {
                    const bool is_of_inverse = i <= group && row <= step, is_of_factor = i >= j && row >= col;
                    if (j >= group && col > step && (is_of_inverse || (FACTORISES && is_of_factor))) {
                        held[i][j] -= (row == step ? 1 : column[row]) * (column[col] * reciprocal);
                    }
                });
            }
        }
#pragma unroll
        for (int j = 0; j < HELD; j++) inverse_diagonal[j] = 1 / (FACTORISES ? sqrt(pivots[j]) : pivots[j]);
        each_held([&](int i, int j, int, int) { held[i][j] *= inverse_diagonal[j]; });
        return is_definite;
    }
};
