// The parts from which a chain's kernel is generated.
//
// A block takes a tile of the chain's domain. Its threads stand in a rectangle, with whole warps running down the rows.
// Each takes DEPTH rows, and walks across the tile's columns. Every result goes to a sink, which stores or reduces it.

struct Tiling {
    i64 rows, cols;
    i64 threads_down, tiles_down, tile_width;
};

template <int READS, int WRITES>
struct ChainArguments {
    Grid grid;
    Tiling tiling;
    Header* header;
    Batch reads[READS], writes[WRITES];
};

// A thread past the last row computes that row again and drops the result, so that no load waits for a branch.
struct Entry {
    int row, col;
    i64 index;
    bool is_inside;
};

template <int DEPTH>
struct Tile {
    Place place;
    int rows, cols, threads_down, down, across, first_row, first_col, end_col, col_step;

    __device__ Tile(const Grid& grid, const Tiling& tiling) : place(grid) {
        rows = tiling.rows;
        cols = tiling.cols;
        threads_down = tiling.threads_down;
        down = place.block % (unsigned)tiling.tiles_down;
        across = place.block / (unsigned)tiling.tiles_down;
        first_row = down * threads_down * DEPTH + (threadIdx.x & (threads_down - 1));
        first_col = across * (int)tiling.tile_width + threadIdx.x / threads_down;
        end_col = min(cols, (across + 1) * (int)tiling.tile_width);
        col_step = THREADS / threads_down;
    }

    __device__ Entry entry(int depth, int col) const {
        const int wanted = first_row + depth * threads_down, row = min(wanted, rows - 1);
        return {row, col, row + (i64)col * rows, wanted < rows};
    }
};

// The entry of A B, or of A Bᵀ, for matrices with INNER terms in each entry.
template <int INNER, bool IS_TRANSPOSED>
__device__ inline Real thin_product(const Real* left, const Real* right, const Entry& at, int rows, int cols) {
    Real sum = 0;
#pragma unroll
    for (int term = 0; term < INNER; term++) {
        const i64 in_right = IS_TRANSPOSED ? at.col + (i64)term * cols : term + (i64)at.col * INNER;
        sum += __ldg(left + at.row + (i64)term * rows) * __ldg(right + in_right);
    }
    return sum;
}

// A reduction writes each tile's part of its result. `Value` is `Real` if that part is the whole, and otherwise double.
template <class Value, int DEPTH>
struct Sink {
    Value* to;

    __device__ void end_column(const Tile<DEPTH>&, int) {}
    __device__ void finish(const Tile<DEPTH>&, Header*) {}
};

template <class Value, int DEPTH>
struct Store : Sink<Value, DEPTH> {
    __device__ void take(const Entry& at, int, Real value) {
        if (at.is_inside) this->to[at.index] = value;
    }
};

template <class Value, int DEPTH>
struct Sum : Sink<Value, DEPTH> {
    double sum = 0;

    __device__ void take(const Entry& at, int, Real value) { sum += at.is_inside ? value : 0; }

    __device__ void finish(const Tile<DEPTH>& tile, Header*) {
        sum = block_sum(sum);
        if (threadIdx.x == 0) this->to[tile.place.block] = sum;
    }
};

template <class Value, int DEPTH>
struct ColumnSums : Sink<Value, DEPTH> {
    Real sum = 0;

    __device__ void take(const Entry& at, int, Real value) { sum += at.is_inside ? value : 0; }

    __device__ void end_column(const Tile<DEPTH>& tile, int col) {
        sum = warp_sum(sum);
        const i64 part = (tile.down * tile.threads_down + (threadIdx.x & (tile.threads_down - 1))) / WARP;
        if (threadIdx.x % WARP == 0) this->to[col + part * tile.cols] = sum;
        sum = 0;
    }
};

template <class Value, int DEPTH, bool TAKES_LARGEST>
struct OfEachRow : Sink<Value, DEPTH> {
    Real so_far[DEPTH];

    __device__ OfEachRow() {
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth++) so_far[depth] = TAKES_LARGEST ? -infinity() : 0;
    }

    __device__ void take(const Entry&, int depth, Real value) {
        so_far[depth] = TAKES_LARGEST ? larger(so_far[depth], value) : so_far[depth] + value;
    }

    __device__ void finish(const Tile<DEPTH>& tile, Header*) {
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth++) {
            const double whole = combine_strided(so_far[depth], tile.threads_down, TAKES_LARGEST);
            const Entry at = tile.entry(depth, tile.across);
            if (threadIdx.x < tile.threads_down && at.is_inside) this->to[at.index] = whole;
        }
    }
};

template <class Value, int DEPTH>
using RowSums = OfEachRow<Value, DEPTH, false>;

template <class Value, int DEPTH>
using RowMax = OfEachRow<Value, DEPTH, true>;

// Its result is cleared before the run. Every thread that writes to it writes the same, so their order does not matter.
template <class Value, int DEPTH>
struct FiniteCheck : Sink<Value, DEPTH> {
    bool is_good = true;

    __device__ void take(const Entry&, int, Real value) { is_good &= is_finite(value); }

    __device__ void finish(const Tile<DEPTH>&, Header* header) {
        if (is_good) return;
        *this->to = not_a_number();
        header->is_not_finite = 1;
    }
};
