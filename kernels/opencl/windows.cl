// A depthwise convolution or a maximum pooling of IMAGES [batch, HEIGHT, WIDTH, CHANNELS]. Each of
// COUNT work-items takes one channel of TOGETHER windows that lie side by side and share their loads.
//
// ABSORB(total, pixel, tap) takes in a pixel that WIDE has made a float. PADDING is START as a pixel is stored.
// STORE(i, value) takes the result at row-major position i.

kernel void NAME(PARAMETERS) {
  const INDEX i = get_global_id(0);
  if (i >= COUNT) return;
  const INDEX blocks = (RESULTS_ACROSS + TOGETHER - 1) / TOGETHER;
  const INDEX channel = i % CHANNELS;
  const INDEX first = i / CHANNELS % blocks * TOGETHER;
  const INDEX line = i / CHANNELS / blocks;

  float totals[TOGETHER];
  _Pragma("unroll") for (uint w = 0; w < TOGETHER; ++w) totals[w] = START;
  UNROLL for (uint r = 0; r < TAPS_DOWN; ++r) {
    // INDEX is unsigned, so what lies before the image seems to lie after it.
    const INDEX y = line % RESULTS_DOWN * STRIDE_DOWN + r * DILATION_DOWN - BEFORE_DOWN;
    const INDEX row = (line / RESULTS_DOWN * HEIGHT + y) * WIDTH * CHANNELS + channel;
    UNROLL for (uint c = 0; c < TAPS_ACROSS; ++c) {
      _Pragma("unroll") for (uint w = 0; w < TOGETHER; ++w) {
        const INDEX x = first * STRIDE_ACROSS - BEFORE_ACROSS + (w * STRIDE_ACROSS + c * DILATION_ACROSS);
        const float pixel = WIDE(y < HEIGHT && x < WIDTH ? IMAGES[row + x * CHANNELS] : PADDING);
        totals[w] = ABSORB(totals[w], pixel, (r * TAPS_ACROSS + c) * CHANNELS + channel);
      }
    }
  }
  _Pragma("unroll") for (uint w = 0; w < TOGETHER; ++w) {
    if (first + w < RESULTS_ACROSS) STORE((line * RESULTS_ACROSS + first + w) * CHANNELS + channel, totals[w]);
  }
}
