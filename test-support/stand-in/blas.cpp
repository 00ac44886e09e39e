// The one product of cuBLAS that dkp uses.

#include <cstring>
#include <vector>

#include "stand_in.h"

using namespace stand_in;

namespace {
// From cublas_api.h and library_types.h.
const int BLAS_NOT_INITIALISED = 1, BLAS_INVALID_VALUE = 7;
const int FLOATS = 0, DOUBLES = 1, IN_FLOATS = 68, IN_DOUBLES = 70, IN_TF32 = 77;

struct Handle {
    Stream* stream;
    uint64_t workspace;
    size_t workspace_bytes;
};

struct Matrices {
    uint64_t start;
    bool is_transposed;
    // Those of op(A).
    long rows, cols;
    long column_stride, matrix_stride;

    long stored_rows() const { return is_transposed ? cols : rows; }

    long entries_each() const { return ((is_transposed ? rows : cols) - 1) * column_stride + stored_rows(); }

    size_t entries(int count) const { return (count - 1) * matrix_stride + entries_each(); }

    template <class Real>
    Real& at(long matrix, long row, long col) const {
        return ((Real*)start)[matrix * matrix_stride + (is_transposed ? col + row * column_stride : row + col * column_stride)];
    }
};

// Keeps ten bits of the fraction.
float to_tf32(float x) {
    uint32_t bits = __builtin_bit_cast(uint32_t, x);
    return x - x == 0 ? __builtin_bit_cast(float, (bits + 0x1000) & 0xffffe000) : x;
}

template <class Real>
void multiply(Matrices left, Matrices right, Matrices result, int count, bool is_rough) {
    const auto rounded = [&](Real x) -> Real { return is_rough ? to_tf32(x) : x; };
    std::vector<Real> packed(left.rows * left.cols);
    for (long matrix = 0; matrix < count; matrix++) {
        for (long index = 0; index < left.rows * left.cols; index++) {
            packed[index] = rounded(left.at<Real>(matrix, index % left.rows, index / left.rows));
        }
        for (long col = 0; col < result.cols; col++) {
            Real* sums = &result.at<Real>(matrix, 0, col);
            std::fill_n(sums, result.rows, 0);
            for (long term = 0; term < left.cols; term++) {
                const Real factor = rounded(right.at<Real>(matrix, term, col));
                for (long row = 0; row < result.rows; row++) sums[row] += packed[row + term * left.rows] * factor;
            }
        }
    }
}

int invalid(const char* why) {
    refuse(INVALID_VALUE, why);
    return BLAS_INVALID_VALUE;
}
}  // namespace

extern "C" {
int cublasCreate_v2(Handle** handle) {
    if (Call().status != SUCCESS) return BLAS_NOT_INITIALISED;
    *handle = new Handle{};
    return 0;
}

int cublasGetVersion_v2(Handle*, int* version) {
    *version = 130000;
    return 0;
}

// This resets the workspace, as the real one does.
int cublasSetStream_v2(Handle* handle, Stream* stream) {
    *handle = {stream, 0, 0};
    return 0;
}

int cublasSetWorkspace_v2(Handle* handle, uint64_t start, size_t bytes) {
    Call call;
    if (start % 256 != 0 || !is_on_card(start, bytes)) return invalid("a workspace is on the card, aligned to 256 bytes");
    *handle = {handle->stream, start, bytes};
    return 0;
}

int cublasGemmStridedBatchedEx(Handle* handle, int transposes_left, int transposes_right, int rows, int cols, int inner,
                               const void* alpha, uint64_t a, int a_type, int a_leading, long a_stride, uint64_t b,
                               int b_type, int b_leading, long b_stride, const void* beta, uint64_t c, int type,
                               int c_leading, long c_stride, int count, int arithmetic, int) {
    Call call;
    if (call.status != SUCCESS) return BLAS_NOT_INITIALISED;
    const bool is_double = type == DOUBLES;
    const bool suits = is_double ? arithmetic == IN_DOUBLES : type == FLOATS && (arithmetic == IN_FLOATS || arithmetic == IN_TF32);
    const auto scalar = [&](const void* at) { return is_double ? *(const double*)at : *(const float*)at; };
    if (a_type != type || b_type != type || !suits) return invalid("the types of a product do not go together");
    if (scalar(alpha) != 1 || scalar(beta) != 0) return invalid("a scaled product is not modelled");
    if (rows < 1 || cols < 1 || inner < 1 || count < 1) return invalid("an empty product is not modelled");
    if (is_capturing(handle->stream) && !handle->workspace) return invalid("a product would allocate within a graph");

    const size_t entry = is_double ? sizeof(double) : sizeof(float);
    const Matrices left{a, transposes_left != 0, rows, inner, a_leading, a_stride};
    const Matrices right{b, transposes_right != 0, inner, cols, b_leading, b_stride};
    const Matrices result{c, false, rows, cols, c_leading, c_stride};
    for (const Matrices& matrices : {left, right, result}) {
        if (matrices.column_stride < matrices.stored_rows()) return invalid("a leading dimension is too small");
        if (matrices.start % entry != 0) return invalid("an operand is misaligned");
        if (!is_on_card(matrices.start, matrices.entries(count) * entry)) return invalid("an operand leaves its allocation");
    }
    for (const Matrices& operand : {left, right}) {
        const bool is_apart = c + result.entries(count) * entry <= operand.start || operand.start + operand.entries(count) * entry <= c;
        if (!is_apart) return invalid("a product's result overlaps an operand");
    }
    const bool share_columns = c_stride >= rows && (count - 1) * c_stride + rows <= c_leading;
    if (count > 1 && c_stride < result.entries_each() && !share_columns) return invalid("the results of a batch overlap");

    const auto product = is_double ? multiply<double> : multiply<float>;
    return enqueue(handle->stream, [=] { product(left, right, result, count, arithmetic == IN_TF32); });
}
}
