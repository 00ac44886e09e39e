// X Sᵀ, for a sparse S that is stored by rows. A thread takes one entry of the result.

struct SparseEntry {
    i64 col;
    double value;
};

struct SparseArguments {
    Grid grid;
    i64 rows, cols;
    const i64* starts;
    const SparseEntry* entries;
    Batch dense, result;
};

extern "C" __global__ void __launch_bounds__(THREADS) sparse_product(const SparseArguments a) {
    const Place place(a.grid);
    const i64 index = place.thread(), col = index / a.rows, row = index - col * a.rows;
    if (col >= a.cols) return;
    const Real* dense = a.dense.at<Real>(place) + row;
    Real sum = 0;
    for (i64 at = a.starts[col]; at < a.starts[col + 1]; at++) {
        sum += (Real)a.entries[at].value * dense[a.entries[at].col * a.rows];
    }
    a.result.at<Real>(place)[index] = sum;
}
