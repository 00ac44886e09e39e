// A convolution is a product with the patches of its images, but those would copy each pixel once for every tap.
//
// A strip is the part of the patches that lies in one line of the images. It has a row for each image at each position along a line
// of the result, and a column for each channel at each step across the filter. With the strips side by side, the patches of any line
// of the result are some consecutive columns, so a pixel is copied only once for each step across the filter.

// A thread takes one row, in this many channels.
const int CHANNELS_EACH = 4;

struct SlideArguments {
    Grid grid;
    i64 height, width, filter_height, filter_width, stride, result_height, result_width, count, channels;
    // Where the first patch begins in the image.
    i64 top, left;
    // The copies are the strips or the patches.
    Batch images, copies;
};

// One thread's row, among `positions` positions of every image.
struct Row {
    int image, position, first_channel, end_channel;
    i64 index;
    bool is_inside;

    __device__ Row(const SlideArguments& a, const Place& place, int positions) {
        const unsigned rows = positions * (unsigned)a.count, blocks_down = (rows + THREADS - 1) / THREADS;
        const unsigned row = place.block % blocks_down * THREADS + threadIdx.x;
        index = row;
        is_inside = row < rows;
        image = row % (unsigned)a.count;
        position = row / (unsigned)a.count;
        first_channel = place.block / blocks_down * CHANNELS_EACH;
        end_channel = min(first_channel + CHANNELS_EACH, (int)a.channels);
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) gather_strips(const SlideArguments a) {
    const Place place(a.grid);
    const int strips_a_line = min((int)a.stride, (int)a.filter_height);
    const Row row(a, place, ((a.result_height - 1) * strips_a_line + a.filter_height) * a.result_width);
    if (!row.is_inside) return;
    const i64 image_rows = a.height * a.width * a.count, strip_rows = a.result_width * a.count;
    const int strip = row.position / (int)a.result_width, along = row.position % (int)a.result_width;
    const int y = a.top + strip / strips_a_line * a.stride + strip % strips_a_line, left = a.left + along * a.stride;
    const Real* images = a.images.at<Real>(place) + row.image + row.first_channel * image_rows;
    Real* strips = a.copies.at<Real>(place) + along * a.count + row.image;
    strips += (strip * a.filter_width * a.channels + row.first_channel) * strip_rows;
    const int channels = row.end_channel - row.first_channel;

    for (int x = left; x < left + a.filter_width; x++) {
        const bool is_in_image = 0 <= y && y < a.height && 0 <= x && x < a.width;
        Real values[CHANNELS_EACH];
#pragma unroll
        for (int c = 0; c < CHANNELS_EACH; c++) {
            values[c] = is_in_image && c < channels ? images[(y * a.width + x) * a.count + c * image_rows] : 0;
        }
#pragma unroll
        for (int c = 0; c < CHANNELS_EACH; c++) {
            if (c < channels) strips[c * strip_rows] = values[c];
        }
        strips += a.channels * strip_rows;
    }
}

// Each pixel adds up its places in all the patches that hold it. The patches have a row for each position of each image in the
// result, and a column for each tap and channel.
extern "C" __global__ void __launch_bounds__(THREADS) add_patches(const SlideArguments a) {
    const Place place(a.grid);
    const Row row(a, place, a.height * a.width);
    if (!row.is_inside) return;
    const i64 image_rows = a.height * a.width * a.count, patch_rows = a.result_height * a.result_width * a.count;
    const int stride = a.stride, channels = row.end_channel - row.first_channel;
    const int y = row.position / (int)a.width - a.top, x = row.position % (int)a.width - a.left;
    const Real* patches = a.copies.at<Real>(place) + row.image + row.first_channel * patch_rows;

    Real sums[CHANNELS_EACH] = {};
    for (int down = y % stride, line = y / stride; down < a.filter_height && line >= 0; down += stride, line--) {
        for (int across = x % stride, at = x / stride; across < a.filter_width && at >= 0; across += stride, at--) {
            if (line >= a.result_height || at >= a.result_width) continue;
            const i64 tap = down * a.filter_width + across;
            const Real* of_tap = patches + (line * a.result_width + at) * a.count + tap * a.channels * patch_rows;
#pragma unroll
            for (int c = 0; c < CHANNELS_EACH; c++) sums[c] += c < channels ? of_tap[c * patch_rows] : 0;
        }
    }
    Real* images = a.images.at<Real>(place) + row.index + row.first_channel * image_rows;
#pragma unroll
    for (int c = 0; c < CHANNELS_EACH; c++) {
        if (c < channels) images[c * image_rows] = sums[c];
    }
}
