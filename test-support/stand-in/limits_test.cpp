// Breaks each rule that the stand-in enforces, and checks that it is refused. Each case has a process of its own, since a
// fault is for good.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <initializer_list>

#include "stand_in.h"

using Handle = void*;

extern "C" {
int cuDevicePrimaryCtxRetain(Handle*, int), cuCtxSetCurrent(Handle), cuMemAlloc_v2(char**, size_t);
int cuStreamCreate(Handle*, unsigned), cuStreamSynchronize(Handle), cuStreamWaitEvent(Handle, Handle, unsigned);
int cuEventCreate(Handle*, unsigned), cuEventRecord(Handle, Handle);
int cuStreamBeginCapture_v2(Handle, int), cuStreamEndCapture(Handle, Handle*);
int cuMemcpyHtoDAsync_v2(char*, const void*, size_t, Handle);
int nvrtcCreateProgram(Handle*, const char*, const char*, int, void*, void*), nvrtcCompileProgram(Handle, int, void*);
int nvrtcGetCUBIN(Handle, char*), cuModuleLoadData(Handle*, char*), cuModuleGetFunction(Handle*, Handle, const char*);
int cuLaunchKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**);
}

namespace {
const char* const SOURCE = R"(
extern __shared__ double shared[];
struct Arguments { double* to; long index, with_barrier; };
extern "C" __global__ void __launch_bounds__(1024) probe(Arguments a) {
    if (threadIdx.x < a.with_barrier) __syncthreads();
    *a.to = shared[a.index] = 1;
})";

Handle function, stream, other, event, graph;
char* memory;

struct Launch {
    unsigned blocks = 1, threads = 64, shared_bytes = 8;
    long offset = 0, index = 0, with_barrier = 64;
    size_t argument_bytes = 24;
    Handle on = stream;

    int start() {
        long arguments[] = {(long)memory + offset, index, with_barrier};
        void* extra[] = {(void*)1, arguments, (void*)2, &argument_bytes, nullptr};
        return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared_bytes, on, nullptr, extra);
    }

    int run() { return start() ?: cuStreamSynchronize(stream); }
};

int begin() { return cuStreamBeginCapture_v2(stream, 1); }

int fork_other() { return cuEventRecord(event, stream) ?: cuStreamWaitEvent(other, event, 0); }

int end() { return cuStreamEndCapture(stream, &graph); }

struct Case {
    const char* name;
    Status expected;
    int (*attempt)();
};

const Case CASES[] = {
    {"a good launch", SUCCESS, [] { return Launch{}.run(); }},
    {"no blocks", INVALID_VALUE, [] { return Launch{.blocks = 0}.run(); }},
    {"too many blocks", INVALID_VALUE, [] { return Launch{.blocks = 1u << 31}.run(); }},
    {"too many threads", INVALID_VALUE, [] { return Launch{.threads = 1056}.run(); }},
    {"too much shared memory", INVALID_VALUE, [] { return Launch{.shared_bytes = 49160}.run(); }},
    {"short arguments", INVALID_VALUE, [] { return Launch{.argument_bytes = 16}.run(); }},
    {"a write past shared memory", LAUNCH_FAILED, [] { return Launch{.index = 1}.run(); }},
    {"a misaligned write", LAUNCH_FAILED, [] { return Launch{.offset = 4}.run(); }},
    {"a barrier for some threads", LAUNCH_FAILED, [] { return Launch{.with_barrier = 32}.run(); }},
    {"no context", INVALID_CONTEXT, [] { return cuCtxSetCurrent(nullptr) ?: Launch{}.run(); }},
    {"a copy past its allocation", INVALID_VALUE, [] { return cuMemcpyHtoDAsync_v2(memory + 60, SOURCE, 8, stream); }},
    {"a good capture", SUCCESS, [] { return begin() ?: Launch{}.start() ?: end(); }},
    {"capture on the default stream", CAPTURE_UNSUPPORTED, [] { return cuStreamBeginCapture_v2(nullptr, 1); }},
    {"an allocation in a capture", CAPTURE_INVALIDATED, [] { return begin(), cuMemAlloc_v2(&memory, 8), end(); }},
    {"a wait in a capture", CAPTURE_INVALIDATED, [] { return begin(), cuStreamSynchronize(stream), end(); }},
    {"a copy in a capture", CAPTURE_UNSUPPORTED, [] { return begin() ?: cuMemcpyHtoDAsync_v2(memory, SOURCE, 8, stream); }},
    {"an event from outside", CAPTURE_ISOLATION, [] { return begin() ?: cuStreamWaitEvent(stream, event, 0); }},
    {"a fork with no join", CAPTURE_UNJOINED, [] { return begin() ?: fork_other() ?: Launch{.on = other}.start() ?: end(); }},
};

int prepare() {
    Handle context, program, module;
    char path[4096];
    return cuDevicePrimaryCtxRetain(&context, 0) ?: cuCtxSetCurrent(context) ?: cuMemAlloc_v2(&memory, 64)
        ?: cuStreamCreate(&stream, 1) ?: cuStreamCreate(&other, 1) ?: cuEventCreate(&event, 0)
        ?: nvrtcCreateProgram(&program, SOURCE, "", 0, nullptr, nullptr) ?: nvrtcCompileProgram(program, 0, nullptr)
        ?: nvrtcGetCUBIN(program, path) ?: cuModuleLoadData(&module, path) ?: cuModuleGetFunction(&function, module, "probe");
}
}  // namespace

int main() {
    if (prepare() != 0) return 1;
    int failures = 0;
    for (const Case& each : CASES) {
        if (fork() == 0) {
            close(STDERR_FILENO);
            _exit(each.attempt() != each.expected);
        }
        int status;
        wait(&status);
        if (status != 0) fprintf(stderr, "the stand-in is wrong about %s\n", each.name);
        failures += status != 0;
    }
    return failures;
}
