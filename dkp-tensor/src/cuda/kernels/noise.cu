// The streams of noise.rs: xoshiro256++ (Blackman and Vigna, 2021), with the ziggurat (Marsaglia and Tsang, 2000) for
// normal and exponential draws and their squeeze for Gamma draws. The host adds the edges of the ziggurats' layers.

const u64 GOLDEN_RATIO = 0x9e3779b97f4a7c15ULL;
const int MOST_TERMS = 10000;

// SplitMix64's output function.
__device__ inline u64 scramble(u64 state) {
    state += GOLDEN_RATIO;
    state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9ULL;
    state = (state ^ (state >> 27)) * 0x94d049bb133111ebULL;
    return state ^ (state >> 31);
}

__device__ inline u64 rotate_left(u64 word, int bits) { return word << bits | word >> (64 - bits); }

// The top 52 bits, as a share of one.
__device__ inline double fraction(u64 word) { return __longlong_as_double(word >> 12 | 0x3ff0000000000000ULL) - 1; }

const double HALF_STEP = 1.1102230246251565e-16;

struct Stream {
    u64 a, b, c, d;

    __device__ explicit Stream(u64 seed)
        : a(scramble(seed)),
          b(scramble(seed + GOLDEN_RATIO)),
          c(scramble(seed + 2 * GOLDEN_RATIO)),
          d(scramble(seed + 3 * GOLDEN_RATIO)) {}

    __device__ u64 word() {
        const u64 result = rotate_left(a + d, 23) + a, shifted = b << 17;
        c ^= a;
        d ^= b;
        b ^= c;
        a ^= d;
        c ^= shifted;
        d = rotate_left(d, 45);
        return result;
    }

    // In [0, 1).
    __device__ double uniform() { return (word() >> 11) * HALF_STEP; }

    // In (0, 1).
    __device__ double open_uniform() { return fraction(word()) + HALF_STEP; }

    // Whether a random height between the bottom and the top of a layer lies under the density.
    __device__ bool is_under(double density, double bottom, double top) {
        return top + (bottom - top) * uniform() < density;
    }

    __device__ double normal() {
        for (;;) {
            const u64 bits = word();
            const int layer = bits & 255;
            const double outer = NORMAL_EDGES[layer], inner = NORMAL_EDGES[layer + 1];
            const double x = (2 * fraction(bits) - 1) * outer;
            if (fabs(x) < inner) return x;
            if (layer == 0) return x < 0 ? -normal_beyond(inner) : normal_beyond(inner);
            if (is_under(exp(-x * x / 2), exp(-outer * outer / 2), exp(-inner * inner / 2))) return x;
        }
    }

    __device__ double normal_beyond(double edge) {
        for (;;) {
            const double excess = -log(open_uniform()) / edge;
            if (-2 * log(open_uniform()) >= excess * excess) return edge + excess;
        }
    }

    __device__ double exponential() {
        for (;;) {
            const u64 bits = word();
            const int layer = bits & 255;
            const double outer = EXPONENTIAL_EDGES[layer], inner = EXPONENTIAL_EDGES[layer + 1];
            const double x = (fraction(bits) + HALF_STEP) * outer;
            if (x < inner) return x;
            if (layer == 0) return inner - log(uniform());
            if (is_under(exp(-x), exp(-outer), exp(-inner))) return x;
        }
    }

    __device__ double gamma_above_one(double shape) {
        const double centre = shape - 1. / 3, spread = 1 / sqrt(9 * centre);
        for (;;) {
            const double x = normal(), root = 1 + spread * x;
            if (root <= 0) continue;
            const double cube = root * root * root, u = open_uniform(), square = x * x;
            const bool is_squeezed = u < 1 - 0.0331 * square * square;
            if (is_squeezed || log(u) < square / 2 + centre * (1 - cube + log(cube))) return cube * centre;
        }
    }

    __device__ double gamma(double shape) {
        if (!is_finite(shape)) return exponential() * shape;
        if (shape == 1) return exponential();
        if (shape > 1) return gamma_above_one(shape);
        const double shrinkage = pow(open_uniform(), 1 / shape);
        return gamma_above_one(shape + 1) * shrinkage;
    }
};

// P(X <= x) under Gamma(α, 1), as e⁻ˣ xᵅ / Γ(α) times Σₙ xⁿ / (α (α + 1) … (α + n)).
__device__ inline double gamma_distribution(double shape, double x) {
    double term = 1 / shape, sum = term;
    for (int n = 1; n < MOST_TERMS && term >= 1e-17 * sum; n++) {
        term *= x / (shape + n);
        sum += term;
    }
    return exp(log(sum) + shape * log(x) - x - lgamma(shape));
}

__device__ inline double gamma_quantile(double shape, double probability) {
    double low = -700, high = log(2 * shape + 100);
    for (int round = 0; round < 70; round++) {
        const double middle = (low + high) / 2;
        (gamma_distribution(shape, exp(middle)) < probability ? low : high) = middle;
    }
    return exp(high);
}

struct NoiseArguments {
    Grid grid;
    const Header* header;
    u64 name;
    i64 entries, is_by_entry, is_by_quantile, first_draw, first_chunk;
    Batch shapes, result;
};

// Gives each entry a stream of its own, or has the first thread take them all from one stream.
template <class Draw>
__device__ inline void fill(const NoiseArguments& a, const Place& place, Draw draw) {
    const i64 first = place.thread();
    if (first >= (a.is_by_entry ? a.entries : 1)) return;
    const u64 draw_number = a.first_draw + place.draw, chunk_number = a.first_chunk + place.chunk;
    const u64 parts[] = {a.header->seed, a.header->step, a.name, draw_number, chunk_number};
    u64 seed = 0;
    for (const u64 part : parts) seed = scramble(seed ^ part);

    Stream stream(a.is_by_entry ? scramble(seed ^ first) : seed);
    const i64 end = a.is_by_entry ? first + 1 : a.entries;
    for (i64 index = first; index < end; index++) a.result.at<Real>(place)[index] = draw(stream, index);
}

extern "C" __global__ void __launch_bounds__(THREADS) draw_normal(const NoiseArguments a) {
    fill(a, Place(a.grid), [](Stream& stream, i64) { return stream.normal(); });
}

extern "C" __global__ void __launch_bounds__(THREADS) draw_gamma(const NoiseArguments a) {
    const Place place(a.grid);
    fill(a, place, [&](Stream& stream, i64 index) {
        const double shape = a.shapes.at<Real>(place)[index];
        if (!(shape > 0)) return not_a_number();
        if (a.is_by_quantile && is_finite(shape)) return gamma_quantile(shape, stream.open_uniform());
        return fmax(stream.gamma(shape), sizeof(Real) == sizeof(double) ? 1e-200 : 1e-24);
    });
}
