// What the parts of the stand-in share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

// The driver's codes, from cuda.h.
enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    LAUNCH_FAILED = 719,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_UNMATCHED = 903,
    CAPTURE_UNJOINED = 904,
    CAPTURE_ISOLATION = 905,
};

namespace stand_in {
const size_t MOST_SHARED_BYTES = 48 * 1024;

struct Stream;
using Work = std::function<void()>;

// The value of the variable STAND_IN_<name>.
std::string setting(const char* name, const char* otherwise = "");
// Whether threads, blocks and a graph's independent nodes run last first.
bool is_reversed();
// Adds a line to the file that STAND_IN_LOG names.
void log(const char* event, size_t count);
// Says why a call is refused.
Status refuse(Status status, const char* why);

// Held for the length of a call, since there is only one set of threads to run kernels on.
struct Call {
    std::lock_guard<std::mutex> lock;
    // Whether the calling thread has a context, and the card has not failed.
    Status status;
    Call();
};

// Makes the card fail for good, as a fault in a kernel does.
void fail(const char* why);
bool has_failed();

// Whether the bytes lie within one allocation.
bool is_on_card(uint64_t start, size_t bytes);

// Runs the work now, or adds it to the graph that the stream is capturing.
Status enqueue(Stream* stream, Work work);
bool is_capturing(const Stream* stream);
// Refuses a call that would wait for the card, and spoils the capture, if this thread has one open.
Status forbid_in_capture();

void run_grid(void (*kernel)(const void*), const void* arguments, unsigned blocks, unsigned threads, size_t shared_bytes);
}  // namespace stand_in

#define BEGIN_CALL()     \
    stand_in::Call call; \
    if (call.status != SUCCESS) return call.status
