// NVRTC, modules and launches. A module is the real source, built by g++, and its "machine code" is that file's path.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <regex>
#include <vector>

#include "stand_in.h"

using namespace stand_in;

namespace {
const int COMPILATION_ERROR = 6;
const size_t MOST_ARGUMENT_BYTES = 32764;

struct Program {
    std::string source, path, log;
};

// As in builtins.h.
struct Entry {
    unsigned long argument_bytes;
    void (*call)(const void* arguments);
};

// Whether the real NVRTC, if STAND_IN_NVRTC names it, compiles the program.
bool passes_real_compiler(Program& program, int count, const char** options) {
    static void* library = dlopen(setting("NVRTC").c_str(), RTLD_NOW | RTLD_DEEPBIND);
    if (!library) {
        program.log = "error: STAND_IN_NVRTC names no library";
        return false;
    }
    const auto call = [](const char* name, auto... arguments) {
        return ((int (*)(decltype(arguments)...))dlsym(library, name))(arguments...);
    };
    void* real;
    size_t size;
    call("nvrtcCreateProgram", &real, program.source.c_str(), "dkp.cu", 0, nullptr, nullptr);
    const int status = call("nvrtcCompileProgram", real, count, options);
    call("nvrtcGetProgramLogSize", real, &size);
    program.log.resize(size);
    call("nvrtcGetProgramLog", real, program.log.data());
    call("nvrtcDestroyProgram", &real);
    // A warning counts too.
    if (size > 1) program.log = "error: " + program.log;
    if (size > 1) refuse(INVALID_IMAGE, program.log.c_str());
    return status == 0 && size <= 1;
}

bool build(Program& program) {
    static std::atomic<int> built;
    const std::string scratch = program.path + "." + std::to_string(getpid()) + "." + std::to_string(built++);
    std::ofstream file(scratch + ".cpp");
    file << program.source << "\n";
    static const std::regex kernel("__global__ void __launch_bounds__\\(\\w+\\) (\\w+)");
    for (std::sregex_iterator it(program.source.begin(), program.source.end(), kernel), end; it != end; ++it) {
        file << "STAND_IN_ENTRY(" << (*it)[1] << ")\n";
    }
    file.close();
    // Chains are many and do little, so they are quicker left unoptimised.
    const bool is_chain = program.source.find("ChainArguments") != std::string::npos;
    const std::string command = std::string("g++ -std=c++17 -pipe -shared -fPIC -nostdlib -fno-exceptions -Wl,-Bsymbolic ") +
                                (is_chain ? "-O0" : "-O2") + " -fsanitize=alignment -include '" SOURCES "/builtins.h' '" +
                                scratch + ".cpp' -o '" + scratch + "'";
    const bool is_built = system(command.c_str()) == 0 && rename(scratch.c_str(), program.path.c_str()) == 0;
    std::filesystem::remove(scratch + ".cpp");
    if (!is_built) program.log = "error: g++ refused it";
    return is_built;
}
}  // namespace

extern "C" {
int nvrtcVersion(int* major, int* minor) {
    *major = 13;
    *minor = 0;
    return 0;
}

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, const char**, const char**) {
    *program = new Program{source, CACHE "/" + std::to_string(std::hash<std::string>()(source)) + ".so", ""};
    return 0;
}

int nvrtcCompileProgram(Program* program, int count, const char** options) {
    if (!setting("NVRTC").empty() && !passes_real_compiler(*program, count, options)) return COMPILATION_ERROR;
    return std::filesystem::exists(program->path) || build(*program) ? 0 : COMPILATION_ERROR;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->path.size() + 1, 0; }

int nvrtcGetCUBIN(Program* program, char* code) { return strcpy(code, program->path.c_str()), 0; }

int nvrtcGetProgramLogSize(Program* program, size_t* size) { return *size = program->log.size() + 1, 0; }

int nvrtcGetProgramLog(Program* program, char* log) { return strcpy(log, program->log.c_str()), 0; }

int nvrtcDestroyProgram(Program** program) { return delete *program, 0; }

Status cuModuleLoadData(void** module, const char* path) {
    BEGIN_CALL();
    // A module finds its threads, and the maths library, through this one.
    dlopen("libcuda.so", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    *module = dlopen(path, RTLD_NOW);
    return *module ? SUCCESS : refuse(INVALID_IMAGE, dlerror());
}

Status cuModuleGetFunction(const Entry** function, void* module, const char* name) {
    BEGIN_CALL();
    *function = (const Entry*)dlsym(module, (name + std::string("_entry")).c_str());
    return *function ? SUCCESS : NOT_FOUND;
}

// It models one-dimensional launches of whole warps, with their arguments in one buffer.
Status cuLaunchKernel(const Entry* function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                      unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Stream* stream, void** parameters,
                      void** extra) {
    BEGIN_CALL();
    const bool has_buffer = !parameters && extra && extra[0] == (void*)1 && extra[2] == (void*)2 && !extra[4];
    if (!has_buffer || blocks_y != 1 || blocks_z != 1 || threads_y != 1 || threads_z != 1 || threads % 32 != 0) {
        return refuse(INVALID_VALUE, "this form of launch is not modelled");
    }
    const size_t bytes = *(size_t*)extra[3];
    if (blocks == 0 || blocks > 0x7fffffff) return refuse(INVALID_VALUE, "a grid has 1 to 2^31 - 1 blocks");
    if (threads == 0 || threads > 1024) return refuse(INVALID_VALUE, "a block has 1 to 1,024 threads");
    if (shared_bytes > MOST_SHARED_BYTES) return refuse(INVALID_VALUE, "a block has at most 48 kB of shared memory");
    if (bytes > MOST_ARGUMENT_BYTES) return refuse(INVALID_VALUE, "a kernel takes at most 32,764 bytes");
    if (bytes != function->argument_bytes) return refuse(INVALID_VALUE, "the arguments have the wrong size");

    std::vector<uint64_t> arguments((bytes + 7) / 8);
    memcpy(arguments.data(), extra[1], bytes);
    return enqueue(stream, [=] { run_grid(function->call, arguments.data(), blocks, threads, shared_bytes); });
}
}
