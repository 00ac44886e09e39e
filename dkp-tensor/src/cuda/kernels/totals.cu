// Adds up a series of matrices, or takes their largest entries, in an order that their sizes alone decide.

// A block takes `across` entries, and shares out the terms of each among its threads.
struct CombineArguments {
    Grid grid;
    i64 rows, entries, across;
    i64 terms, term_stride, takes_largest;
    Band band;
    Batch source, result;
};

template <class Term>
__device__ inline void combine(const CombineArguments& a) {
    const Place place(a.grid);
    const int across = a.across;
    const i64 index = (i64)place.block * across + threadIdx.x % across;
    double value = a.takes_largest ? -infinity() : 0;
    if (index < a.entries) {
        const Term* terms = a.source.at<Term>(place) + index;
#pragma unroll 4
        for (i64 term = threadIdx.x / across; term < a.terms; term += THREADS / across) {
            const double next = terms[term * a.term_stride];
            value = a.takes_largest ? larger(value, next) : value + next;
        }
    }
    if (across == 1 && !a.takes_largest) {
        value = block_sum(value);
    } else if (across < THREADS) {
        value = combine_strided(value, across, a.takes_largest);
    }
    if (threadIdx.x < across && index < a.entries) {
        a.result.at<Real>(place)[index] = a.band.holds(index % a.rows, index / a.rows) ? value : 0;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) combine_reals(const CombineArguments a) { combine<Real>(a); }

extern "C" __global__ void __launch_bounds__(THREADS) combine_doubles(const CombineArguments a) { combine<double>(a); }
