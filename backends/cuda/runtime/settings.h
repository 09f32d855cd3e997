// ---- Settings for tuning. They may change between releases, and must be the same on all ranks. ----

// This many threads of a block move data. With one warp more that only signals, a block has 512, which leaves each
// thread 128 registers.
#ifndef KANGA_THREADS
#define KANGA_THREADS 480
#endif
// At most this many thread blocks, called lanes, move data for one rank. With 0, the GPU's generation decides. The
// environment variable of the same name overrides this when a communicator is created.
#ifndef KANGA_LANES
#define KANGA_LANES 0
#endif
// The slots of one lane and pass share this many bytes, unless there are more than 16 of them.
#ifndef KANGA_SLOT_BYTES
#define KANGA_SLOT_BYTES (480 << 10)
#endif
// The cells of one lane and pass share this many bytes under the protocols ll and ll128.
#ifndef KANGA_CELL_BYTES
#define KANGA_CELL_BYTES (64 << 10)
#endif
#ifndef KANGA_LL128_CELL_BYTES
#define KANGA_LL128_CELL_BYTES (512 << 10)
#endif
// If this is 0, bands that ask for ll128 use simple, as they do on links that are not safe for it.
#ifndef KANGA_LL128
#define KANGA_LL128 1
#endif
// A slot's size is a multiple of this, even if the slots then outgrow their share. It must be a multiple of 16.
#ifndef KANGA_TILE_UNIT
#define KANGA_TILE_UNIT 512
#endif
// Across a network, a call is cut into rounds, in each of which a rank sends at most this many bytes.
#ifndef KANGA_MOST_ROUND_BYTES
#define KANGA_MOST_ROUND_BYTES (96 << 20)
#endif
// More rounds overlap more of the network's work with that of the node. A call gets them as long as each sends at least
// this many bytes, and as long as the call stays within the number of launches below.
#ifndef KANGA_LEAST_ROUND_BYTES
#define KANGA_LEAST_ROUND_BYTES (16 << 20)
#endif
#ifndef KANGA_LAUNCHES
#define KANGA_LAUNCHES 64
#endif

static_assert(KANGA_TILE_UNIT % 16 == 0 && KANGA_CELL_BYTES % 16 == 0 && KANGA_CELL_BYTES > 0 && KANGA_LANES >= 0);
