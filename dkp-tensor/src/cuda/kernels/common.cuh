// What every kernel shares. `Real`, the type in which a program runs, is defined before this.
//
// A kernel takes one struct, all of whose fields are 64-bit words. The host writes the same words in the same order.

typedef long long i64;
typedef unsigned long long u64;

const int THREADS = 256;
const int WARP = 32;

// All shared memory is given at launch.
extern __shared__ double shared[];

// What the host says before a run, and then what the run has to report.
struct Header {
    u64 seed, step, chunks;
    u64 is_not_finite, failure, factorisations, jittered, largest_share;
};

// The blocks that each instance gets, and the draws among the instances.
struct Grid {
    i64 blocks, draws;
};

// Where this block stands in a grid.
struct Place {
    unsigned instance, draw, chunk, block;

    __device__ explicit Place(const Grid& grid) {
        instance = blockIdx.x / (unsigned)grid.blocks;
        block = blockIdx.x % (unsigned)grid.blocks;
        draw = instance % (unsigned)grid.draws;
        chunk = instance / (unsigned)grid.draws;
    }

    // This thread's number within its instance.
    __device__ i64 thread() const { return (i64)block * THREADS + threadIdx.x; }
};

// A column-major matrix for each draw and chunk. Strides are in bytes, and are zero where it does not vary.
struct Batch {
    char* start;
    i64 draw_stride, chunk_stride;

    template <class Value>
    __device__ Value* at(const Place& place) const {
        return (Value*)(start + place.draw * draw_stride + place.chunk * chunk_stride);
    }
};

// The entries with low <= sign(row - col) <= high.
struct Band {
    i64 low, high;

    __device__ bool holds(int row, int col) const {
        const int side = (row > col) - (row < col);
        return (int)low <= side && side <= (int)high;
    }
};

__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

template <class Value>
__device__ inline bool is_finite(Value x) {
    return x - x == 0;
}

// The larger of the two, or NaN if either is.
template <class Value>
__device__ inline Value larger(Value a, Value b) {
    return a < b || b != b ? b : a;
}

template <class Value>
__device__ inline Value smaller(Value a, Value b) {
    return b < a || b != b ? b : a;
}

// The sum over a warp, in its first thread.
template <class Value>
__device__ inline Value warp_sum(Value term) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2) term += __shfl_down_sync(~0u, term, distance);
    return term;
}

// The sum or the largest of the values of every `across`-th thread, in the first `across` threads. It needs one double
// of shared memory for each thread.
__device__ inline double combine_strided(double value, int across, bool takes_largest) {
    shared[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x < across) {
        for (int other = threadIdx.x + across; other < THREADS; other += across) {
            value = takes_largest ? larger(value, shared[other]) : value + shared[other];
        }
    }
    __syncthreads();
    return value;
}

// The sum over a block, in its first thread.
__device__ inline double block_sum(double term) { return warp_sum(combine_strided(term, WARP, false)); }
