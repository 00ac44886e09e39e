// Cholesky factors and triangular inverses, in double precision, a tile at a time.
//
// The blocks of an instance draw tickets, each of which stands for one tile of the triangle. A tile waits only for tiles
// with earlier tickets, which running blocks hold, so no order of the blocks can stall. Each tile's sums have a fixed
// order, so the result does not depend on which block takes it.
//
// The host adds JITTER_SHARES. A factorisation that fails goes through all its tiles again with the next of them.

// An instance's counters, which are cleared before the run. Each tile's own follows: the attempts that it has finished.
struct Progress {
    unsigned tickets, finished, failed_attempts;

    __device__ unsigned* of_tile(int tile) { return (unsigned*)(this + 1) + tile; }
};

struct FactorArguments {
    Grid grid;
    Header* header;
    i64 size, rank;
    Batch source, result, work, progress;
};

// Adds one to a counter, once other blocks can read all that this one has stored.
__device__ inline void signal(unsigned* counter) {
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(counter, 1u);
}

// Returns once the counter has reached `least`, with all that was written before then in view.
__device__ inline void wait_for(const unsigned* counter, unsigned least) {
    if (threadIdx.x == 0) {
        while (*(const volatile unsigned*)counter < least) __nanosleep(20);
        __threadfence();
    }
    __syncthreads();
}

// One instance of either problem.
struct Triangle {
    const Real* source;
    Real* result;
    double* work;
    Progress* progress;
    int size, side, tiles;

    __device__ Triangle(const FactorArguments& a, const Place& place)
        : source(a.source.at<Real>(place)),
          result(a.result.at<Real>(place)),
          work(a.work.at<double>(place)),
          progress(a.progress.at<Progress>(place)),
          size(a.size),
          side((a.size + SIDE - 1) / SIDE),
          tiles(side * (side + 1) / 2) {}

    // It passes through the word of shared memory after those of a product. All threads have read it by the time that
    // its tile is announced.
    __device__ unsigned next_ticket() const {
        unsigned* word = (unsigned*)(shared + 2 * PANEL * SIDE);
        if (threadIdx.x == 0) *word = atomicAdd(&progress->tickets, 1u);
        __syncthreads();
        return *word;
    }

    __device__ int index(int down, int across) const { return down * (down + 1) / 2 + across; }

    __device__ Stored tile(int down, int across) const { return {work + (i64)index(down, across) * AREA}; }

    // The inverse of a tile on the diagonal.
    __device__ Stored diagonal_inverse(int down) const { return {work + (i64)(tiles + down) * AREA}; }

    __device__ int rows_in(int down) const { return min(SIDE, size - down * SIDE); }

    // A tile of the source's lower triangle, which is zero past its end.
    __device__ auto of_source(int down, int across, double on_diagonal = 0) const {
        const Real* corner = source + (down + (i64)across * size) * SIDE;
        const int rows = rows_in(down), stride = size, depth = (down - across) * SIDE;
        return [=](int row, int col) {
            const double value = row < rows && row + depth >= col ? __ldg(corner + row + (i64)col * stride) : 0;
            return row + depth == col ? value + on_diagonal : value;
        };
    }

    // Writes an entry of the lower triangle, and the zero across the diagonal from it.
    __device__ void put(int row, int col, double value) const {
        if (row >= size || col > row) return;
        result[row + (i64)col * size] = value;
        if (row > col) result[col + (i64)row * size] = 0;
    }

    __device__ void wait(int down, int across, unsigned attempt) const {
        wait_for(progress->of_tile(index(down, across)), attempt + 1);
    }

    __device__ void announce(int down, int across) const { signal(progress->of_tile(index(down, across))); }

    // Eliminates a tile on the diagonal, and stores its inverse.
    template <bool FACTORISES>
    __device__ bool eliminate(Tile& tile, int down, double (&inverse_diagonal)[HELD]) const {
        const bool is_definite = tile.eliminate<FACTORISES>(rows_in(down), inverse_diagonal);
        each_held([&](int i, int j, int row, int col) {
            const double entry = row < col ? tile.held[i][j] : row == col ? inverse_diagonal[j] : 0;
            diagonal_inverse(down).entries[col + row * SIDE] = entry;
        });
        return is_definite;
    }

    // Replaces S by S Xᵀ, where X is the inverse of the diagonal tile `pivot`, and stores that as (down, across).
    __device__ void solve(Tile& sums, int down, int across, int pivot, unsigned attempt) const {
        const Stored own = tile(down, across);
        sums.store(own);
        wait(pivot, pivot, attempt);
        sums.clear();
        sums.subtract_product([=](int row, int col) { return -own(row, col); }, diagonal_inverse(pivot));
        sums.store(own);
    }
};

// What an attempt adds to the diagonal, in every thread.
__device__ inline double jitter(const Triangle& triangle, unsigned attempt) {
    if (attempt == 0) return 0;
    double sum = 0;
    for (i64 row = 0; row < triangle.size; row++) sum += triangle.source[row * (triangle.size + 1)];
    return JITTER_SHARES[attempt] * (sum == 0 ? 1e-10 : sum / triangle.size);
}

// L_ij = (A_ij − Σₖ L_ik L_jkᵀ) L_jj⁻ᵀ, over k < j.
__device__ inline void factorise_tile(const Triangle& triangle, int down, int across, unsigned attempt) {
    Tile sums;
    sums.load(triangle.of_source(down, across, down == across ? jitter(triangle, attempt) : 0));
    for (int earlier = 0; earlier < across; earlier++) {
        triangle.wait(across, earlier, attempt);
        triangle.wait(down, earlier, attempt);
        sums.subtract_product(triangle.tile(down, earlier), triangle.tile(across, earlier));
    }
    if (down == across) {
        each_held([&](int i, int j, int row, int col) { sums.held[i][j] = row < col ? 0 : sums.held[i][j]; });
        double inverse_diagonal[HELD];
        const bool is_definite = triangle.eliminate<true>(sums, down, inverse_diagonal);
        if (!is_definite && threadIdx.x == 0) atomicMax(&triangle.progress->failed_attempts, attempt + 1);
    } else {
        triangle.solve(sums, down, across, across, attempt);
    }
    triangle.announce(down, across);
    each_held([&](int i, int j, int row, int col) {
        triangle.put(down * SIDE + row, across * SIDE + col, sums.held[i][j]);
    });
}

// Counts a factorisation that took this many attempts, or notes that it failed. Of several failures, that of the highest
// rank is kept, and of those one whose matrix is not finite.
__device__ inline void report(const FactorArguments& a, const Triangle& triangle, u64 attempts, bool has_failed) {
    if (has_failed) {
        bool is_good = true;
        for (i64 col = 0; col < triangle.size; col++) {
            for (i64 row = col + threadIdx.x; row < triangle.size; row += THREADS) {
                is_good &= is_finite(triangle.source[row + col * triangle.size]);
            }
        }
        atomicMax(&a.header->failure, (u64)a.rank << 1 | !is_good);
    } else if (threadIdx.x == 0) {
        atomicAdd(&a.header->factorisations, 1ULL);
        atomicAdd(&a.header->jittered, (u64)(attempts > 1));
        atomicMax(&a.header->largest_share, attempts - 1);
    }
}

// An instance has no more blocks than tiles, so no ticket is drawn from beyond the attempt after the last.
extern "C" __global__ void __launch_bounds__(THREADS) cholesky(const FactorArguments a) {
    const Place place(a.grid);
    if (place.chunk >= a.header->chunks) return;
    const Triangle triangle(a, place);
    for (;;) {
        const unsigned ticket = triangle.next_ticket(), attempt = ticket / triangle.tiles;
        int rest = ticket % triangle.tiles;
        if (attempt > 0) {
            wait_for(&triangle.progress->finished, attempt * triangle.tiles);
            const bool has_failed = __ldcg(&triangle.progress->failed_attempts) >= attempt;
            if (!has_failed || attempt == sizeof(JITTER_SHARES) / sizeof(double)) {
                if (rest == 0) report(a, triangle, attempt, has_failed);
                return;
            }
        }
        // Tickets run down each column in turn.
        int across = 0;
        for (; rest >= triangle.side - across; across++) rest -= triangle.side - across;
        factorise_tile(triangle, across + rest, across, attempt);
        signal(&triangle.progress->finished);
    }
}

// With Y = L⁻ᵀ, Y_ji = −(Σₖ Y_jk L_ikᵀ) L_ii⁻ᵀ, over j <= k < i. It is stored as the tile (i, j).
__device__ inline void invert_tile(const Triangle& triangle, int down, int across) {
    Tile sums;
    if (down == across) {
        sums.load(triangle.of_source(down, down));
        double inverse_diagonal[HELD];
        triangle.eliminate<false>(sums, down, inverse_diagonal);
        each_held([&](int i, int j, int row, int col) {
            if (row >= col) sums.held[i][j] = row == col ? inverse_diagonal[j] : 0;
        });
        sums.store(triangle.tile(down, down));
    } else {
        sums.clear();
        for (int earlier = across; earlier < down; earlier++) {
            triangle.wait(earlier, across, 0);
            sums.subtract_product(triangle.tile(earlier, across), triangle.of_source(down, earlier));
        }
        triangle.solve(sums, down, across, down, 0);
    }
    triangle.announce(down, across);
    each_held([&](int i, int j, int row, int col) {
        triangle.put(down * SIDE + col, across * SIDE + row, sums.held[i][j]);
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) inverse_lower(const FactorArguments a) {
    const Triangle triangle(a, Place(a.grid));
    for (int rest = triangle.next_ticket(); rest < triangle.tiles; rest = triangle.next_ticket()) {
        // Tickets run along the diagonal, and then along each line below it.
        int depth = 0;
        for (; rest >= triangle.side - depth; depth++) rest -= triangle.side - depth;
        invert_tile(triangle, rest + depth, rest);
    }
}
