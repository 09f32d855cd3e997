// ---- Connecting: the positions learn of each other, map their peers' arenas, and load their programs. ----

namespace kanga {

// The settings decide where things lie in an arena, so ranks must agree on them as they do on the schedules.
inline uint64_t build_fingerprint(const kanga_cuda_comm &comm) {
    constexpr uint64_t ODD_MULTIPLIER = 0x9e3779b97f4a7c15;
    uint64_t fingerprint = 0;
    for (const Group *schedule : comm.schedules) fingerprint = fingerprint * ODD_MULTIPLIER + schedule->fingerprint;
    for (const uint64_t setting : {KANGA_THREADS, KANGA_SLOT_BYTES, KANGA_CELL_BYTES, KANGA_LL128_CELL_BYTES,
                                   KANGA_TILE_UNIT, KANGA_MOST_ROUND_BYTES, KANGA_LEAST_ROUND_BYTES, KANGA_LAUNCHES}) {
        fingerprint = fingerprint * ODD_MULTIPLIER + setting;
    }
    return fingerprint;
}

inline PeerInfo describe(const kanga_cuda_comm &comm, const LocalRank &rank) {
    PeerInfo info = {};
    info.fingerprint = build_fingerprint(comm);
    info.process = process_identity();
    describe_host(info.host.name, info.host.boot_id);
    info.arena = rank.arena;
    info.group = comm.group_index;
    info.position = rank.position;
    info.device = rank.device;
    info.lanes = comm.lanes;
    KANGA_CALL(cudaSetDevice, rank.device);
    info.gpu = describe_gpu(rank.device);
    if (!comm.has_all_ranks() && !rank.peers.empty()) KANGA_CALL(cudaIpcGetMemHandle, &info.arena_handle, rank.arena);
    if (comm.needs_nccl() && rank.position == 0) {
#if KANGA_NCCL
        ncclUniqueId id = {};
        static_assert(sizeof id == sizeof info.nccl_id);
        KANGA_CALL(ncclGetUniqueId, &id);
        memcpy(info.nccl_id, &id, sizeof id);
#else
        throw_error("this schedule crosses a network, and was built without NCCL");
#endif
    }
    return info;
}

inline void check_agreement(const std::vector<PeerInfo> &infos) {
    const PeerInfo &first = infos[0];
    for (int position = 0; position < int(infos.size()); position++) {
        const PeerInfo &info = infos[position];
        if (info.position != position) throw_error("the exchange has position ", info.position, " in place ", position);
        if (info.fingerprint != first.fingerprint) {
            throw_error("positions 0 and ", position, " differ in collective, schedule or build settings");
        }
        if (info.group != first.group) {
            throw_error("position 0 is in group ", first.group, ", but position ", position, " is in group ",
                        info.group);
        }
    }
}

inline void check_peer_access(int device, int peers_device) {
    int can_access = 0;
    KANGA_CALL(cudaDeviceCanAccessPeer, &can_access, device, peers_device);
    if (!can_access) {
        throw_error("device ", device, " has no peer access to device ", peers_device,
                    "; write `peer = false` on their axis");
    }
}

inline char *map_arena_of_this_process(const LocalRank &rank, const PeerInfo &peer) {
    if (peer.device == rank.device) {
        throw_error("both are on device ", peer.device, ", which can play several positions only through KANGA_ALL");
    }
    check_peer_access(rank.device, peer.device);
    const cudaError_t result = cudaDeviceEnablePeerAccess(peer.device, 0);
    if (result == cudaErrorPeerAccessAlreadyEnabled) {
        cudaGetLastError();
    } else {
        check(result, "cudaDeviceEnablePeerAccess");
    }
    return peer.arena;
}

inline char *map_arena_of_other_process(LocalRank &rank, const Host &host, const PeerInfo &peer) {
    if (strcmp(host.boot_id, peer.host.boot_id) != 0) {
        throw_error("the schedule has them in one node, but they run on the hosts ", host.name, " and ",
                    peer.host.name);
    }
    // A device that this process cannot see may still be in reach. Opening the handle will tell.
    const int peers_device = device_of(peer.gpu);
    if (peers_device != HIDDEN_DEVICE && peers_device != rank.device) check_peer_access(rank.device, peers_device);
    void *arena = nullptr;
    KANGA_CALL(cudaIpcOpenMemHandle, &arena, peer.arena_handle, cudaIpcMemLazyEnablePeerAccess);
    rank.opened_arenas.push_back(arena);
    return static_cast<char *>(arena);
}

// Returns the arenas of `rank` and its peers by position, as its device sees them. That must be the current device.
inline std::vector<char *> map_arenas(const kanga_cuda_comm &comm, LocalRank &rank,
                                      const std::vector<PeerInfo> &infos) {
    std::vector<char *> arenas(infos.size());
    arenas[rank.position] = rank.arena;
    for (const uint32_t peer : rank.peers) {
        const std::string error = error_of([&] {
            if (comm.ranks_share_gpu) {
                arenas[peer] = infos[peer].arena;
            } else if (infos[peer].process == process_identity()) {
                arenas[peer] = map_arena_of_this_process(rank, infos[peer]);
            } else {
                arenas[peer] = map_arena_of_other_process(rank, infos[rank.position].host, infos[peer]);
            }
        });
        if (!error.empty()) throw_error("position ", rank.position, " cannot reach position ", peer, ": ", error);
    }
    return arenas;
}

inline void load_programs(const kanga_cuda_comm &comm, LocalRank &rank, const std::vector<PeerInfo> &infos) {
    KANGA_CALL(cudaSetDevice, rank.device);
    // Only now is the number of lanes settled. No peer writes here before all ranks have finished loading.
    clear_arena(comm, rank.arena);
    rank.arenas = map_arenas(comm, rank, infos);
    Assembler assembler{comm.layout, comm.staging_start(), uint32_t(rank.position), rank.peers, rank.arenas, {}};
    for (const Group *schedule : comm.schedules) {
        std::vector<LoadedBand> &bands = rank.bands.emplace_back();
        for (const Band &band : schedule->bands) {
            const auto [apart, in_place] = band.programs[rank.position];
            LoadedBand &loaded = bands.emplace_back();
            loaded.apart = assembler.add(decode_embedded(apart), band);
            loaded.in_place = in_place ? assembler.add(decode_embedded(in_place), band) : loaded.apart;
        }
    }
    const size_t bytes = assembler.words.size() * sizeof(Word);
    if (bytes == 0) return;
    void *words = nullptr;
    KANGA_CALL(cudaMalloc, &words, bytes);
    rank.words = static_cast<Word *>(words);
    with_own_stream([&](cudaStream_t stream) {
        KANGA_CALL(cudaMemcpyAsync, words, assembler.words.data(), bytes, cudaMemcpyHostToDevice, stream);
    });
}

inline void connect(kanga_cuda_comm &comm, decltype(Bootstrap::exchange) exchange, void *context) {
    if (!comm.has_all_ranks() && !exchange) throw_error("a single position needs an exchange to connect");
    const Bootstrap bootstrap{comm.has_all_ranks() ? nullptr : exchange, context, comm.size()};
    std::vector<PeerInfo> infos;
    bootstrap.do_together([&] {
        for (const LocalRank &rank : comm.local_ranks) infos.push_back(describe(comm, rank));
    });
    if (!comm.has_all_ranks()) {
        comm.is_arena_published = true;
        infos = bootstrap.all_gather(infos[0]);
    }
    check_agreement(infos);
    for (const PeerInfo &info : infos) comm.lanes = std::min(comm.lanes, info.lanes);
    bootstrap.do_together([&] {
        for (LocalRank &rank : comm.local_ranks) load_programs(comm, rank, infos);
#if KANGA_NCCL
        if (comm.needs_nccl()) create_network_streams(comm);
#endif
    });
#ifdef KANGA_HAS_LL128
    decide_on_ll128(comm, bootstrap, infos);
#endif
#if KANGA_NCCL
    if (comm.needs_nccl()) {
        ncclUniqueId id;
        memcpy(&id, infos[0].nccl_id, sizeof id);
        bootstrap.do_together([&] { join_network(comm, id); });
    }
#endif
    comm.is_connected = true;
}

}  // namespace kanga
