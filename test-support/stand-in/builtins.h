// What CUDA gives a kernel without any header, for g++. It includes nothing, so that a module compiles quickly.
#pragma once

#define __global__
#define __device__
#define __shared__
#define __launch_bounds__(threads)

struct Index {
    unsigned x;
};

extern Index threadIdx, blockIdx;

namespace stand_in {
void barrier(const char* file, int line);
double shuffle_down(double value, int distance);
void fence();
void count();
void fault(const char* what);

// Each module gets one of these for each of its kernels.
struct Entry {
    unsigned long argument_bytes;
    void (*call)(const void* arguments);
};

template <class Arguments>
Arguments arguments_of(void (*)(Arguments));
}  // namespace stand_in

#define STAND_IN_ENTRY(kernel)                                                 \
    using kernel##_arguments = decltype(stand_in::arguments_of(kernel));       \
    extern "C" const stand_in::Entry kernel##_entry = {sizeof(kernel##_arguments), \
                                                       [](const void* a) { kernel(*(const kernel##_arguments*)a); }};

#define __syncthreads() stand_in::barrier(__FILE__, __LINE__)

template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, int distance) {
    if (mask != ~0u) stand_in::fault("a shuffle among part of a warp is not modelled");
    return stand_in::shuffle_down(value, distance);
}

// Blocks run one after another, so nothing that a block waits for can still happen.
inline void __nanosleep(unsigned) { stand_in::fault("a block waits for one that has not started"); }

inline void __threadfence() { stand_in::fence(); }

#define __ldg(pointer) (*(pointer))
#define __ldcg(pointer) (*(pointer))

template <class Value>
Value atomicAdd(Value* to, Value term) {
    stand_in::count();
    *to += term;
    return *to - term;
}

template <class Value>
void atomicMax(Value* to, Value other) {
    if (*to < other) *to = other;
}

inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

inline int min(int a, int b) { return a < b ? a : b; }

inline double fmax(double a, double b) { return __builtin_fmax(a, b); }

inline double pow(double base, double exponent) { return __builtin_pow(base, exponent); }

#define STAND_IN_FUNCTION(name)                                      \
    inline double name(double x) { return __builtin_##name(x); }     \
    inline float name(float x) { return __builtin_##name##f(x); }

STAND_IN_FUNCTION(acos)
STAND_IN_FUNCTION(cos)
STAND_IN_FUNCTION(erf)
STAND_IN_FUNCTION(erfc)
STAND_IN_FUNCTION(exp)
STAND_IN_FUNCTION(expm1)
STAND_IN_FUNCTION(fabs)
STAND_IN_FUNCTION(lgamma)
STAND_IN_FUNCTION(log)
STAND_IN_FUNCTION(log1p)
STAND_IN_FUNCTION(sin)
STAND_IN_FUNCTION(sqrt)
