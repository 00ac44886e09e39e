// The card, its context and its memory.

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "stand_in.h"

namespace stand_in {
namespace {
const size_t PAGE = 4096, ALIGNMENT = 256;
// Fresh memory holds NaN, up to this size. More would be slow to fill.
const size_t MOST_POISONED = 256 << 20;

std::mutex one_call;
thread_local void* context;
bool is_failed;
// The size of each allocation, by its start.
std::map<uint64_t, size_t> allocations;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

size_t total_bytes() { return std::stod(setting("BYTES", "80e9")); }

size_t free_bytes() {
    size_t free = total_bytes();
    for (auto [start, bytes] : allocations) free -= bytes;
    return free;
}

Status transfer(Stream* stream, uint64_t on_card, size_t bytes, const char* event, Work copy) {
    if (!is_on_card(on_card, bytes)) return refuse(INVALID_VALUE, "a copy reaches outside its allocation");
    if (is_capturing(stream)) return refuse(CAPTURE_UNSUPPORTED, "a graph would hold an address in pageable memory");
    log(event, bytes);
    return enqueue(stream, copy);
}
}  // namespace

std::string setting(const char* name, const char* otherwise) {
    const char* value = getenv((std::string("STAND_IN_") + name).c_str());
    return value ? value : otherwise;
}

bool is_reversed() {
    static const bool is_reversed = setting("ORDER") == "reverse";
    return is_reversed;
}

void log(const char* event, size_t count) {
    static FILE* file = setting("LOG").empty() ? nullptr : fopen(setting("LOG").c_str(), "w");
    if (!file) return;
    fprintf(file, "%s %zu\n", event, count);
    fflush(file);
}

Status refuse(Status status, const char* why) {
    fprintf(stderr, "stand-in: %s\n", why);
    return status;
}

Call::Call() : lock(one_call), status(!context ? INVALID_CONTEXT : is_failed ? LAUNCH_FAILED : SUCCESS) {}

void fail(const char* why) { is_failed = refuse(LAUNCH_FAILED, why); }

bool has_failed() { return is_failed; }

bool is_on_card(uint64_t start, size_t bytes) {
    auto after = allocations.upper_bound(start);
    return after != allocations.begin() && start + bytes <= std::prev(after)->first + std::prev(after)->second;
}
}  // namespace stand_in

using namespace stand_in;

extern "C" {
Status cuInit(unsigned) { return setting("CARDS") == "0" ? NO_DEVICE : SUCCESS; }

Status cuDriverGetVersion(int* version) {
    *version = std::stoi(setting("DRIVER", "13000"));
    return SUCCESS;
}

Status cuDeviceGetCount(int* count) {
    *count = setting("CARDS").empty() ? 1 : std::stoi(setting("CARDS"));
    return SUCCESS;
}

Status cuDeviceGet(int* device, int number) {
    *device = number;
    return SUCCESS;
}

Status cuDeviceGetName(char* name, int length, int device) {
    snprintf(name, length, device == 0 ? "stand-in card" : "stand-in card %d", device);
    return SUCCESS;
}

Status cuDeviceGetAttribute(int* value, int attribute, int) {
    const int MAJOR = 75, MINOR = 76, capability = std::stoi(setting("CAPABILITY", "90"));
    if (attribute != MAJOR && attribute != MINOR) return refuse(INVALID_VALUE, "this attribute is not modelled");
    *value = attribute == MAJOR ? capability / 10 : capability % 10;
    return SUCCESS;
}

Status cuDevicePrimaryCtxRetain(void** made, int) {
    *made = &allocations;
    return SUCCESS;
}

Status cuCtxSetCurrent(void* current) {
    context = current;
    return SUCCESS;
}

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    BEGIN_CALL();
    *free = free_bytes();
    *total = total_bytes();
    return SUCCESS;
}

// An allocation ends just before a page that cannot be touched.
Status cuMemAlloc_v2(uint64_t* start, size_t bytes) {
    BEGIN_CALL();
    if (Status status = forbid_in_capture()) return status;
    if (bytes == 0) return refuse(INVALID_VALUE, "an allocation is empty");
    if (bytes > free_bytes()) return OUT_OF_MEMORY;
    const size_t usable = round_up(bytes, PAGE);
    char* pages = (char*)mmap(0, usable + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, usable, PROT_READ | PROT_WRITE) != 0) return OUT_OF_MEMORY;
    memset(pages, 0xff, std::min(usable, MOST_POISONED));
    *start = (uint64_t)(pages + usable - round_up(bytes, ALIGNMENT));
    allocations[*start] = bytes;
    return SUCCESS;
}

Status cuMemFree_v2(uint64_t start) {
    BEGIN_CALL();
    if (Status status = forbid_in_capture()) return status;
    if (!allocations.count(start)) return refuse(INVALID_VALUE, "what is freed is no allocation");
    munmap((void*)(start / PAGE * PAGE), round_up(allocations[start], PAGE) + PAGE);
    allocations.erase(start);
    return SUCCESS;
}

Status cuMemsetD8Async(uint64_t start, unsigned char byte, size_t bytes, Stream* stream) {
    BEGIN_CALL();
    if (!is_on_card(start, bytes)) return refuse(INVALID_VALUE, "a fill reaches outside its allocation");
    return enqueue(stream, [=] { memset((void*)start, byte, bytes); });
}

Status cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, Stream* stream) {
    BEGIN_CALL();
    return transfer(stream, to, bytes, "to_card", [=] { memcpy((void*)to, from, bytes); });
}

Status cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, Stream* stream) {
    BEGIN_CALL();
    return transfer(stream, from, bytes, "to_host", [=] { memcpy(to, (void*)from, bytes); });
}
}
