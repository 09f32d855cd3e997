// The emulated machine: its GPUs, its memory and who may reach that, and the faults that a test can give it.

namespace emulator {

constexpr int PROCESSORS = 132;
// Host memory counts as that of this device.
constexpr int HOST = -1;

struct Allocation {
    size_t bytes;
    int process;
    int device;
    // These processes have opened its IPC handle.
    std::set<int> importers;
};

struct Machine {
    int gpus = int(setting("KANGA_EMULATOR_GPUS", 32768));
    // A test cuts the link between two devices by listing them here, the lower one first.
    std::set<std::pair<int, int>> without_peer_access;
    bool has_any_nvlink = setting("KANGA_EMULATOR_NVLINK", 1);
    // A test lists devices in the same way to join them by PCIe.
    std::set<std::pair<int, int>> without_nvlink;
    // A device that is not listed here has compute capability 9.0.
    std::map<int, int> capabilities;
    // A process cannot find these devices by their bus ids.
    std::set<int> hidden_devices;
    // A test makes a call of CUDA or NCCL fail by setting how many are to succeed before it.
    long calls_until_failure = -1;
    long kernels_launched = 0;
    long nccl_groups_launched = 0;
    // This counts the kernels that have ended while their device was running a group of NCCL's.
    long kernels_beside_the_network = 0;
    size_t longest_message = 0;
    // A process that is not listed here runs on host 0.
    std::map<int, int> hosts;
    // Each entry is a process and a device on which it has a context.
    std::set<std::pair<int, int>> contexts;
    // These give the time of a kernel on a device, and of a collective of NCCL's on so many bytes.
    std::function<double(int)> kernel_microseconds = [](int) { return 1.0; };
    std::function<double(size_t)> nccl_microseconds = [](size_t) { return 1.0; };
    // This counts the groups of NCCL's that each device is running now.
    std::map<int, int> running_groups;
    // These count the stores of 16 bytes that threads make alone, as under ll, and as warps, as under ll128.
    long pairs_stored_alone = 0;
    long pairs_stored_as_warp = 0;

    std::map<const char *, Allocation> memory;
    // Each entry is a process, a device, and a peer that the process has enabled for that device.
    std::set<std::tuple<int, int, int>> enabled_peers;
    std::vector<Stream *> streams;

    bool next_call_fails() { return calls_until_failure-- == 0; }

    bool are_peers(int a, int b) const { return a != b && !without_peer_access.count(std::minmax(a, b)); }

    bool has_nvlink(int a, int b) const { return has_any_nvlink && !without_nvlink.count(std::minmax(a, b)); }

    int capability_of(int device) const { return capabilities.count(device) ? capabilities.at(device) : 90; }

    // Returns the device that holds `address`. A GPU faults on memory that nobody has mapped for it.
    int check_mapped(const void *address) const {
        const auto after = memory.upper_bound(static_cast<const char *>(address));
        if (after != memory.begin()) {
            const auto &[start, allocation] = *std::prev(after);
            if (address < start + allocation.bytes && is_mapped(allocation)) return allocation.device;
        }
        crash("a kernel wrote to memory that its device cannot reach");
    }

    bool splits_lines_to(const void *address) const {
        const int owner = check_mapped(address);
        return owner != current_device() && !has_nvlink(current_device(), owner);
    }

  private:
    bool is_mapped(const Allocation &allocation) const {
        if (allocation.process != current_process()) return allocation.importers.count(current_process());
        if (allocation.device == HOST || allocation.device == current_device()) return true;
        return enabled_peers.count({current_process(), current_device(), allocation.device});
    }
};

inline Machine &machine = *new Machine;

}  // namespace emulator
