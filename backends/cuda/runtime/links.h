// ---- Whether the links between the GPUs are safe for ll128. ----
//
// That protocol corrupts data without a sign if a line is split on its way, and the part with the flag arrives first.
// NVIDIA documents no promise about this. NCCL turns its LL128 on within a node only between GPUs that NVLink joins,
// and names the generations that it trusts (src/graph/tuning.cc, and NCCL's issue 786). The rule here follows that, and
// any doubt counts against the link.

// A file has this section only if one of its bands asks for ll128.
#define KANGA_HAS_LL128

namespace kanga {

// Returns why `device`, which is `mine`, must not send lines to `peers`. It returns null if it may.
inline const char *objection_to_ll128(int device, const Gpu &mine, const Gpu &peers) {
    // These are the data-centre GPUs from A100 to B300.
    const std::set<int> trusted_capabilities = {80, 90, 100, 103};
    if (!KANGA_LL128) return "KANGA_LL128 is 0";
    if (mine.capability != peers.capability) return "their GPUs differ in compute capability";
    if (!trusted_capabilities.count(mine.capability)) return "their GPUs are not known to keep 128 bytes together";
    const int peers_device = device_of(peers);
    if (peers_device == HIDDEN_DEVICE) return "one cannot see the other's GPU, so their link is unknown";
    if (peers_device == device) return nullptr;
    // The runtime does not name the kind of a link. A link that has all native atomics is taken to be NVLink.
    int has_atomics = 0;
    KANGA_CALL(cudaDeviceGetP2PAttribute, &has_atomics, cudaDevP2PAttrNativeAtomicSupported, device, peers_device);
    return has_atomics ? nullptr : "their link lacks native atomics, so it is not NVLink";
}

// Returns why some local rank must not use ll128 with one of its peers in the bands that ask for it, or an empty
// string.
inline std::string first_objection_to_ll128(const kanga_cuda_comm &comm, const std::vector<PeerInfo> &infos) {
    for (const LocalRank &rank : comm.local_ranks) {
        for (const Band *band : comm.bands()) {
            if (band->protocol != Protocol::ll128) continue;
            for (const uint32_t peer : decode_embedded(band->programs[rank.position].apart).peers) {
                const char *objection = objection_to_ll128(rank.device, infos[rank.position].gpu, infos[peer].gpu);
                if (objection) return join("between positions ", rank.position, " and ", peer, ", ", objection);
            }
        }
    }
    return "";
}

// A writer and a reader must use the same protocol, so one objection anywhere counts for the whole group.
inline void decide_on_ll128(kanga_cuda_comm &comm, const Bootstrap &bootstrap, const std::vector<PeerInfo> &infos) {
    const std::vector<const Band *> bands = comm.bands();
    const auto asks_for_ll128 = [](const Band *band) { return band->protocol == Protocol::ll128; };
    if (std::none_of(bands.begin(), bands.end(), asks_for_ll128)) return;
    std::string objection;
    bootstrap.do_together([&] { objection = first_objection_to_ll128(comm, infos); });
    objection = bootstrap.first_message(objection);
    comm.is_ll128_safe = objection.empty();
    if (!comm.is_ll128_safe && comm.local_ranks[0].position == 0) {
        fprintf(stderr, "kanga: warning: group %d of %s uses the protocol simple in place of ll128: %s\n",
                comm.group_index, comm.printable_name.c_str(), objection.c_str());
    }
}

}  // namespace kanga
