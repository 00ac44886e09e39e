// Streams, events and graphs. A graph keeps only the order that its capture asked for.

#include <set>
#include <vector>

#include "stand_in.h"

namespace stand_in {
struct Node {
    Work work;
    std::set<size_t> follows;
};

using Graph = std::vector<Node>;

struct Capture {
    Graph nodes;
    Stream* origin;
    std::vector<Stream*> streams;
    bool is_spoiled = false;
};

// Also what an event keeps of its stream.
struct Stream {
    Capture* capture = nullptr;
    // The nodes that the stream's next one must follow.
    std::set<size_t> tips;
};

namespace {
thread_local Capture* open_capture;

Status spoil(Capture* capture, Status status, const char* why) {
    capture->is_spoiled = true;
    return refuse(status, why);
}

// Whether the origin's next node would follow all that has been captured.
bool is_joined(const Capture& capture) {
    std::set<size_t> followed = capture.origin->tips;
    for (const Node& node : capture.nodes) followed.insert(node.follows.begin(), node.follows.end());
    return followed.size() == capture.nodes.size();
}

// Of the nodes that are ready, the first runs, or the last if the order is reversed.
std::vector<Work> in_running_order(const Graph& graph) {
    std::vector<std::vector<size_t>> followers(graph.size());
    std::vector<size_t> waiting;
    std::set<size_t> ready;
    for (const Node& node : graph) {
        for (size_t earlier : node.follows) followers[earlier].push_back(waiting.size());
        if (node.follows.empty()) ready.insert(waiting.size());
        waiting.push_back(node.follows.size());
    }
    std::vector<Work> order;
    while (!ready.empty()) {
        const size_t next = is_reversed() ? *ready.rbegin() : *ready.begin();
        ready.erase(next);
        order.push_back(graph[next].work);
        for (size_t follower : followers[next]) {
            if (--waiting[follower] == 0) ready.insert(follower);
        }
    }
    return order;
}
}  // namespace

bool is_capturing(const Stream* stream) { return stream && stream->capture; }

Status forbid_in_capture() {
    return open_capture ? spoil(open_capture, CAPTURE_UNSUPPORTED, "this call is not allowed in a capture") : SUCCESS;
}

Status enqueue(Stream* stream, Work work) {
    if (!is_capturing(stream)) {
        work();
        return SUCCESS;
    }
    stream->capture->nodes.push_back({work, stream->tips});
    stream->tips = {stream->capture->nodes.size() - 1};
    return SUCCESS;
}
}  // namespace stand_in

using namespace stand_in;

extern "C" {
Status cuStreamCreate(Stream** stream, unsigned) {
    BEGIN_CALL();
    *stream = new Stream;
    return SUCCESS;
}

Status cuStreamDestroy_v2(Stream* stream) {
    if (is_capturing(stream)) return spoil(stream->capture, CAPTURE_UNSUPPORTED, "a stream is destroyed in its capture");
    delete stream;
    return SUCCESS;
}

Status cuStreamSynchronize(Stream* stream) {
    BEGIN_CALL();
    return is_capturing(stream) ? spoil(stream->capture, CAPTURE_UNSUPPORTED, "a capturing stream is waited for") : SUCCESS;
}

Status cuEventCreate(Stream** event, unsigned flags) { return cuStreamCreate(event, flags); }

Status cuEventDestroy_v2(Stream* event) {
    delete event;
    return SUCCESS;
}

Status cuEventRecord(Stream* event, Stream* stream) {
    BEGIN_CALL();
    *event = *stream;
    return SUCCESS;
}

Status cuStreamWaitEvent(Stream* stream, Stream* event, unsigned) {
    BEGIN_CALL();
    if (stream->capture && stream->capture != event->capture) {
        return spoil(stream->capture, CAPTURE_ISOLATION, "a capture waits for work outside it");
    }
    if (event->capture && !stream->capture) event->capture->streams.push_back(stream);
    stream->capture = event->capture;
    stream->tips.insert(event->tips.begin(), event->tips.end());
    return SUCCESS;
}

Status cuStreamBeginCapture_v2(Stream* stream, int) {
    BEGIN_CALL();
    if (!stream) return refuse(CAPTURE_UNSUPPORTED, "the default stream cannot capture");
    if (stream->capture) return refuse(ILLEGAL_STATE, "the stream is capturing already");
    open_capture = stream->capture = new Capture{{}, stream, {stream}};
    return SUCCESS;
}

Status cuStreamEndCapture(Stream* stream, Graph** graph) {
    BEGIN_CALL();
    Capture* capture = open_capture;
    if (!capture || capture->origin != stream) return refuse(CAPTURE_UNMATCHED, "this thread and stream began no capture");
    const Status status = capture->is_spoiled  ? CAPTURE_INVALIDATED
                          : is_joined(*capture) ? SUCCESS
                                                : refuse(CAPTURE_UNJOINED, "a stream has not rejoined the origin");
    *graph = status == SUCCESS ? new Graph(std::move(capture->nodes)) : nullptr;
    for (Stream* member : capture->streams) *member = {};
    delete capture;
    open_capture = nullptr;
    return status;
}

Status cuGraphInstantiateWithFlags(std::vector<Work>** executable, Graph* graph, unsigned long long) {
    BEGIN_CALL();
    *executable = new std::vector<Work>(in_running_order(*graph));
    return SUCCESS;
}

Status cuGraphDestroy(Graph* graph) {
    delete graph;
    return SUCCESS;
}

Status cuGraphExecDestroy(std::vector<Work>* executable) {
    delete executable;
    return SUCCESS;
}

// As on a card, a fault shows only in a later call.
Status cuGraphLaunch(std::vector<Work>* executable, Stream* stream) {
    BEGIN_CALL();
    static long graphs_left = std::stol(setting("FAILS_AFTER", "-1"));
    if (graphs_left-- == 0) fail("the card has failed, as asked");
    log("graph", executable->size());
    return enqueue(stream, [=] {
        for (const Work& work : *executable) {
            if (!has_failed()) work();
        }
    });
}
}
