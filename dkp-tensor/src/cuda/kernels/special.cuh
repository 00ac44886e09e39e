// The functions of special.rs, by the same methods, in double precision. The host adds the table of `gamma_slope`.

const double ROOT_HALF = 0.7071067811865476;
const double LN_TAU = 1.8378770664093453;
const double FAR_TAIL = -30;
const int MOST_TERMS = 10000;

__device__ inline double ln_gamma(double x) { return x > 0 ? lgamma(x) : not_a_number(); }

// ψ(x), by ψ(x) = ψ(x + 1) − 1/x and then the asymptotic series.
__device__ inline double digamma(double x) {
    if (!(x > 0)) return not_a_number();
    double sum = 0;
    for (; x < 12; x += 1) sum -= 1 / x;
    const double s = 1 / (x * x);
    const double tail = s * (1. / 12 - s * (1. / 120 - s * (1. / 252 - s * (1. / 240 - s / 132))));
    return sum + log(x) - 0.5 / x - tail;
}

__device__ inline double trigamma(double x) {
    if (!(x > 0)) return not_a_number();
    double sum = 0;
    for (; x < 16; x += 1) sum += 1 / (x * x);
    const double s = 1 / (x * x);
    const double tail = s * (1. / 6 - s * (1. / 30 - s * (1. / 42 - s * (1. / 30 - s * 5 / 66))));
    return sum + (1 + 0.5 / x + tail) / x;
}

__device__ inline double normal_ln_density(double x) { return -0.5 * (x * x + LN_TAU); }

__device__ inline double normal_ln_cdf_slope(double x) {
    if (!(x < FAR_TAIL)) return exp(normal_ln_density(x)) / (0.5 * erfc(-x * ROOT_HALF));
    double series = 1;
    for (int n = 8; n >= 1; n--) series = 1 - (2 * n - 1) / (x * x) * series;
    return -x / series;
}

__device__ inline double normal_ln_cdf(double x) {
    if (x < FAR_TAIL) return normal_ln_density(x) - log(normal_ln_cdf_slope(x));
    const double tail = 0.5 * erfc(fabs(x) * ROOT_HALF);
    return x < 0 ? log(tail) : log1p(-tail);
}

__device__ inline double slope_by_series(double shape, double x) {
    double term = 1 / shape, harmonic = term, sum = term, derivative = -term * harmonic;
    for (int n = 1; n < MOST_TERMS && term >= 1e-17 * sum; n++) {
        const double step = 1 / (shape + n);
        term *= x * step;
        harmonic += step;
        sum += term;
        derivative -= term * harmonic;
    }
    return -x * (sum * (log(x) - digamma(shape)) + derivative);
}

__device__ inline double slope_by_fraction(double shape, double x) {
    double b = x + 1 - shape, fraction = b, log_slope = -1 / b;
    double c = b, c_slope = -1, d = 0, d_slope = 0;
    for (int n = 1; n < MOST_TERMS; n++) {
        const double a = n * (shape - n);
        b += 2;
        const double denominator_slope = -1 + n * d + a * d_slope, over_c = 1 / c;
        d = 1 / (b + a * d);
        d_slope = -denominator_slope * d * d;
        c_slope = -1 + (n - a * c_slope * over_c) * over_c;
        c = b + a * over_c;
        const double change = c_slope / c - denominator_slope * d;
        fraction *= c * d;
        log_slope += change;
        if (fabs(c * d - 1) < 1e-15 && fabs(change) < 1e-15) break;
    }
    return x / fraction * (log(x) - digamma(shape) - log_slope);
}

__device__ inline double slope_for_large_shape(double shape, double log_ratio) {
    double sum = 0;
    for (int order = SLOPE_ORDERS - 1; order >= 0; order--) {
        double of_order = 0;
        for (int power = SLOPE_POWERS - 1; power >= 0; power--) {
            of_order = of_order * log_ratio + SLOPE_TAYLOR[power * SLOPE_ORDERS + order];
        }
        sum = sum / shape + of_order;
    }
    return sum;
}

// dx/dα along a fixed quantile of Gamma(α, 1).
__device__ inline double gamma_slope(double shape, double x) {
    if (!(shape > 0 && x > 0 && is_finite(shape) && is_finite(x))) return not_a_number();
    const double log_ratio = log(x / shape);
    if (shape >= 16 && fabs(log_ratio) <= 1) return slope_for_large_shape(shape, log_ratio) * x / shape;
    return x < shape + 1 ? slope_by_series(shape, x) : slope_by_fraction(shape, x);
}
