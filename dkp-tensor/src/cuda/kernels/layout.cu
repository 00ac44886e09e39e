// Kernels that move entries.

// A rectangle of the result, at (top, left), takes its entries from the source at these steps. The rest is zero, and so
// is whatever lies outside the band.
struct CopyArguments {
    Grid grid;
    i64 rows, cols, result_stride;
    i64 top, left, height, width;
    i64 row_step, col_step;
    Band band;
    Batch source, result;
};

extern "C" __global__ void __launch_bounds__(THREADS) copy_rectangle(const CopyArguments a) {
    const Place place(a.grid);
    const i64 index = place.thread(), col = index / a.rows, row = index - col * a.rows;
    if (col >= a.cols) return;
    const i64 down = row - a.top, across = col - a.left;
    const bool is_taken = 0 <= down && down < a.height && 0 <= across && across < a.width && a.band.holds(row, col);
    const Real value = is_taken ? a.source.at<Real>(place)[down * a.row_step + across * a.col_step] : 0;
    a.result.at<Real>(place)[row + col * a.result_stride] = value;
}

// The result is rows × cols. A mirror takes only its upper triangle from the transpose.
struct TransposeArguments {
    Grid grid;
    i64 rows, cols, is_mirror;
    Batch source, result;
};

// A square goes through shared memory, so that it is both read and written down its columns.
extern "C" __global__ void __launch_bounds__(THREADS) transpose(const TransposeArguments a) {
    const int PITCH = WARP + 1, AT_ONCE = THREADS / WARP;
    const Place place(a.grid);
    const unsigned squares_down = (a.rows + WARP - 1) / WARP;
    const i64 top = place.block % squares_down * WARP, left = place.block / squares_down * WARP;
    const int lane = threadIdx.x % WARP;
    const Real* source = a.source.at<Real>(place);
    Real* square = (Real*)shared;

    for (int line = threadIdx.x / WARP; line < WARP; line += AT_ONCE) {
        const i64 row = top + line, col = left + lane;
        if (row < a.rows && col < a.cols) square[line * PITCH + lane] = source[col + row * a.cols];
    }
    __syncthreads();
    for (int line = threadIdx.x / WARP; line < WARP; line += AT_ONCE) {
        const i64 row = top + lane, col = left + line, index = row + col * a.rows;
        if (row >= a.rows || col >= a.cols) continue;
        a.result.at<Real>(place)[index] = a.is_mirror && row >= col ? source[index] : square[lane * PITCH + line];
    }
}
