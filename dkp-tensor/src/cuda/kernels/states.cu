// Gives every state its next value, if the run was good. A graph's addresses are fixed, so buffers cannot be exchanged.

// One block's part of a state. `follower`, if there is one, keeps the old value.
struct Piece {
    Real* state;
    const Real* next;
    Real* follower;
    i64 entries;
};

struct ReplaceArguments {
    const Header* header;
    const Piece* pieces;
};

extern "C" __global__ void __launch_bounds__(THREADS) replace_states(const ReplaceArguments a) {
    if (a.header->is_not_finite || a.header->failure) return;
    const Piece piece = a.pieces[blockIdx.x];
    for (i64 index = threadIdx.x; index < piece.entries; index += THREADS) {
        const Real next = piece.next[index];
        if (piece.follower) piece.follower[index] = piece.state[index];
        piece.state[index] = next;
    }
}
