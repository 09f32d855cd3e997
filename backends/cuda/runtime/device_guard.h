// ---- Gives the caller back its current device, even after an error. ----

namespace kanga {

// A thread that has chosen no device reports device 0, and choosing that again would make a context of about 0.5 GiB on
// a GPU that the process may never use. So this restores the driver's current context, which may be none.
class DeviceGuard {
    void *callers_context = nullptr;
    int callers_device = 0;

  public:
    DeviceGuard() {
        KANGA_CALL(cudaGetDevice, &callers_device);
        static const auto get_context = reinterpret_cast<int (*)(void **)>(driver_function("cuCtxGetCurrent"));
        if (get_context) get_context(&callers_context);
    }
    DeviceGuard(const DeviceGuard &) = delete;

    ~DeviceGuard() {
        static const auto set_context = reinterpret_cast<int (*)(void *)>(driver_function("cuCtxSetCurrent"));
        if (set_context) {
            set_context(callers_context);
        } else {
            cudaSetDevice(callers_device);
        }
    }
};

}  // namespace kanga
