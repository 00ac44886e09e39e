// Gathering and scattering rows, and attention within runs of rows.

struct IndexArguments {
    Grid grid;
    // Those of the result, and the rows of the operand.
    i64 rows, cols, source_rows;
    Batch source, indices, result;
};

__device__ inline i64 named_row(Real index, i64 rows) { return index >= 0 && index < rows ? (i64)index : -1; }

// A thread takes one entry of the result.
extern "C" __global__ void __launch_bounds__(THREADS) gather_rows(const IndexArguments a) {
    const Place place(a.grid);
    const i64 index = place.thread(), col = index / a.rows, row = index - col * a.rows;
    if (col >= a.cols) return;
    const i64 named = named_row(a.indices.at<Real>(place)[row], a.source_rows);
    a.result.at<Real>(place)[index] = named < 0 ? (Real)0 : a.source.at<Real>(place)[named + col * a.source_rows];
}

// A thread takes one entry of the result, and looks through all the indices, so that its sum has one order.
extern "C" __global__ void __launch_bounds__(THREADS) scatter_rows(const IndexArguments a) {
    const Place place(a.grid);
    const i64 index = place.thread(), col = index / a.rows, row = index - col * a.rows;
    if (col >= a.cols) return;
    const Real *indices = a.indices.at<Real>(place), *terms = a.source.at<Real>(place) + col * a.source_rows;
    Real sum = 0;
    for (i64 at = 0; at < a.source_rows; at++) {
        if (named_row(indices[at], a.rows) == row) sum += terms[at];
    }
    a.result.at<Real>(place)[index] = sum;
}

struct AttentionOperands {
    // The rows, the columns of the queries, those of the values but for the last, and the biases.
    i64 rows, width, means, bias_count;
    Batch queries, keys, values, biases, runs;
};

// A thread's row, and the run that it is in.
struct Run {
    i64 rows, width, means, bias_count, row, first, end;
    const Real *queries, *keys, *values, *biases;

    __device__ Run(const AttentionOperands& a, const Place& place)
        : rows(a.rows), width(a.width), means(a.means), bias_count(a.bias_count), row(place.thread()), first(row), end(row),
          queries(a.queries.at<Real>(place)), keys(a.keys.at<Real>(place)), values(a.values.at<Real>(place)),
          biases(a.biases.at<Real>(place)) {
        const Real* numbers = a.runs.at<Real>(place);
        if (row >= rows || !(numbers[row] >= 0)) return;
        while (first > 0 && numbers[first - 1] == numbers[row]) first--;
        while (end < rows && numbers[end] == numbers[row]) end++;
    }

    __device__ i64 bias_place(i64 query, i64 key) const {
        return smaller(larger(key - query + bias_count / 2, (i64)0), bias_count - 1);
    }

    __device__ Real score(i64 query, i64 key) const {
        Real sum = biases[bias_place(query, key)];
        for (i64 col = 0; col < width; col++) sum += queries[query + col * rows] * keys[key + col * rows];
        return sum;
    }

    // ln Σ exp(score) of this row's query.
    __device__ Real normaliser() const {
        Real largest = (Real)-infinity(), total = 0;
        for (i64 key = first; key < end; key++) largest = larger(largest, score(row, key));
        for (i64 key = first; key < end; key++) total += exp(score(row, key) - largest);
        return largest + log(total);
    }

    // The adjoint of a weight.
    __device__ Real slope(const Real* adjoint, i64 query, i64 key, Real weight) const {
        Real sum = 2 * weight * adjoint[query + means * rows] * values[key + means * rows];
        for (i64 col = 0; col < means; col++) sum += adjoint[query + col * rows] * values[key + col * rows];
        return sum;
    }

    // Adds `factor` times some columns of a row of `from` to this row of `to`.
    __device__ void add(Real* to, Real factor, const Real* from, i64 from_row, i64 cols) const {
        for (i64 col = 0; col < cols; col++) to[row + col * rows] += factor * from[from_row + col * rows];
    }

    // The same for all the columns of values, the last of which takes the square.
    __device__ void add_weighed(Real* to, Real weight, const Real* from, i64 from_row) const {
        add(to, weight, from, from_row, means);
        add(to + means * rows, weight * weight, from + means * rows, from_row, 1);
    }

    __device__ void clear(Real* to, i64 cols) const {
        for (i64 col = 0; col < cols; col++) to[row + col * rows] = 0;
    }
};

struct AttendArguments {
    Grid grid;
    AttentionOperands operands;
    Batch result;
};

extern "C" __global__ void __launch_bounds__(THREADS) attend(const AttendArguments a) {
    const Place place(a.grid);
    const Run run(a.operands, place);
    if (run.row >= run.rows) return;
    Real* result = a.result.at<Real>(place);
    run.clear(result, run.means + 1);
    const Real normaliser = run.normaliser();
    for (i64 key = run.first; key < run.end; key++) {
        run.add_weighed(result, exp(run.score(run.row, key) - normaliser), run.values, key);
    }
}

struct SummaryArguments {
    Grid grid;
    AttentionOperands operands;
    Batch adjoint, summaries;
};

// For each query, its normaliser, and the mean of its weights' adjoints.
extern "C" __global__ void __launch_bounds__(THREADS) summarise_attention(const SummaryArguments a) {
    const Place place(a.grid);
    const Run run(a.operands, place);
    if (run.row >= run.rows) return;
    const Real normaliser = run.normaliser();
    Real mean = 0;
    for (i64 key = run.first; key < run.end; key++) {
        const Real weight = exp(run.score(run.row, key) - normaliser);
        mean += weight * run.slope(a.adjoint.at<Real>(place), run.row, key, weight);
    }
    a.summaries.at<Real>(place)[run.row] = normaliser;
    a.summaries.at<Real>(place)[run.row + run.rows] = mean;
}

struct AdjointArguments {
    Grid grid;
    AttentionOperands operands;
    Batch adjoint, summaries, result;
};

// A thread takes its row as a query and as a key, so that it alone writes that row.
extern "C" __global__ void __launch_bounds__(THREADS) attend_adjoint(const AdjointArguments a) {
    const Place place(a.grid);
    const Run run(a.operands, place);
    if (run.row >= run.rows) return;
    const Real *adjoint = a.adjoint.at<Real>(place), *normalisers = a.summaries.at<Real>(place), *means = normalisers + run.rows;
    Real *of_queries = a.result.at<Real>(place), *of_keys = of_queries + run.width * run.rows;
    Real *of_values = of_keys + run.width * run.rows, *of_biases = of_values + (run.means + 1) * run.rows;
    run.clear(of_queries, 2 * run.width + run.means + 1 + run.bias_count);
    for (i64 other = run.first; other < run.end; other++) {
        const Real given = exp(run.score(run.row, other) - normalisers[run.row]);
        const Real as_query = given * (run.slope(adjoint, run.row, other, given) - means[run.row]);
        run.add(of_queries, as_query, run.keys, other, run.width);
        of_biases[run.row + run.bias_place(run.row, other) * run.rows] += as_query;

        const Real taken = exp(run.score(other, run.row) - normalisers[other]);
        run.add(of_keys, taken * (run.slope(adjoint, other, run.row, taken) - means[other]), run.queries, other, run.width);
        run.add_weighed(of_values, taken, adjoint, other);
    }
}
