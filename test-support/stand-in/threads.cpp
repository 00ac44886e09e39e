// Runs a grid on the processor: its blocks one after another, and a block's threads as fibres.
//
// A thread runs until it meets a barrier or a shuffle. A shuffle holds up only its own warp, so that it cannot stand in
// for a missing barrier.

#include <setjmp.h>
#include <ucontext.h>

#include <cstring>
#include <string>

#include "stand_in.h"

struct Index {
    unsigned x;
};

Index threadIdx, blockIdx;

// Past the part that a launch asks for, it must keep its pattern.
alignas(16) double shared[2 * stand_in::MOST_SHARED_BYTES / sizeof(double)];

namespace stand_in {
namespace {
const unsigned WARP = 32, MOST_THREADS = 1024;
const size_t STACK_BYTES = 128 << 10;

enum class State { READY, AT_SHUFFLE, AT_BARRIER, DONE };

struct Fibre {
    jmp_buf resume;
    bool exists;
    State state;
    // The line of the barrier at which it stands.
    int line;
    // The values of its last two shuffles, and how many it has made.
    double offered[2];
    unsigned shuffles;
    // Whether it has passed a fence since its last barrier.
    bool has_fenced;
};

Fibre fibres[MOST_THREADS];
jmp_buf scheduler;
void (*running_kernel)(const void*);
const void* running_arguments;

void yield(State state) {
    fibres[threadIdx.x].state = state;
    if (!_setjmp(fibres[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

void run_kernels_for_ever() {
    for (;;) {
        running_kernel(running_arguments);
        yield(State::DONE);
    }
}

// A context is needed only to give a fibre its stack. Jumps are far quicker, since they make no system call.
void resume(unsigned thread) {
    threadIdx.x = thread;
    if (_setjmp(scheduler)) return;
    if (fibres[thread].exists) _longjmp(fibres[thread].resume, 1);
    fibres[thread].exists = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = new char[STACK_BYTES];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, run_kernels_for_ever, 0);
    setcontext(&context);
}

unsigned in_order(unsigned index, unsigned count) { return is_reversed() ? count - 1 - index : index; }

// Runs a warp until all its threads are at a barrier or done.
void run_warp(unsigned first) {
    for (unsigned shuffling = WARP; shuffling > 0 && !has_failed();) {
        shuffling = 0;
        for (unsigned lane = 0; lane < WARP && !has_failed(); lane++) {
            const unsigned thread = first + in_order(lane, WARP);
            if (fibres[thread].state != State::DONE) resume(thread);
            shuffling += fibres[thread].state == State::AT_SHUFFLE;
        }
        if (shuffling % WARP != 0) fail("only part of a warp reaches a shuffle");
    }
}

void run_block(unsigned threads) {
    for (unsigned thread = 0; thread < threads; thread++) {
        fibres[thread].state = State::READY;
        fibres[thread].shuffles = 0;
        fibres[thread].has_fenced = false;
    }
    while (!has_failed() && fibres[0].state != State::DONE) {
        for (unsigned warp = 0; warp < threads / WARP; warp++) run_warp(in_order(warp, threads / WARP) * WARP);
        for (unsigned thread = 1; thread < threads && !has_failed(); thread++) {
            const Fibre &own = fibres[thread], &first = fibres[0];
            if (own.state != first.state || (own.state == State::AT_BARRIER && own.line != first.line)) {
                fail("only part of a block reaches a barrier");
            }
        }
    }
}
}  // namespace

void fault(const char* what) {
    fail(what);
    _longjmp(scheduler, 1);
}

// STAND_IN_WITHOUT_BARRIER, as in `tile.cuh:57`, plants a fault.
void barrier(const char* file, int line) {
    static const std::string dropped = setting("WITHOUT_BARRIER");
    if (!dropped.empty() && dropped == std::string(file).append(":").append(std::to_string(line))) return;
    fibres[threadIdx.x].line = line;
    fibres[threadIdx.x].has_fenced = false;
    yield(State::AT_BARRIER);
}

void fence() { fibres[threadIdx.x].has_fenced = true; }

// No other block runs meanwhile, so this race has to be found by its form.
void count() {
    if (fibres[threadIdx.x].has_fenced) fault("a thread signals to other blocks before its own has passed the fence");
}

double shuffle_down(double value, int distance) {
    const unsigned thread = threadIdx.x, slot = fibres[thread].shuffles++ % 2;
    fibres[thread].offered[slot] = value;
    yield(State::AT_SHUFFLE);
    return thread % WARP + distance < WARP ? fibres[thread + distance].offered[slot] : value;
}

void run_grid(void (*kernel)(const void*), const void* arguments, unsigned blocks, unsigned threads, size_t shared_bytes) {
    running_kernel = kernel;
    running_arguments = arguments;
    char* beyond = (char*)shared + shared_bytes;
    // Unwritten shared memory reads as NaN, and so does what lies beyond it.
    memset(beyond, 0xff, MOST_SHARED_BYTES);
    for (unsigned block = 0; block < blocks && !has_failed(); block++) {
        blockIdx.x = in_order(block, blocks);
        memset(shared, 0xff, shared_bytes);
        run_block(threads);
    }
    if (beyond[0] != (char)0xff || memcmp(beyond, beyond + 1, MOST_SHARED_BYTES - 1) != 0) {
        fail("a kernel writes past its shared memory");
    }
}
}  // namespace stand_in

// Modules are compiled with -fsanitize=alignment, which calls this.
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) { stand_in::fault("a kernel's access is misaligned"); }
