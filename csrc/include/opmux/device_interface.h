// The interface through which a backend gives the runtime its devices, and the guard that switches between them.
#pragma once

#include <opmux/config.h>
#include <opmux/device.h>
#include <opmux/tensor.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>

namespace opmux {

/// Measures how long a device takes for the work that the calling thread gives it. It can be reused.
class OPMUX_API Stopwatch {
 public:
  virtual ~Stopwatch();

  virtual void start() = 0;
  /// Waits for the work since start(), and gives its duration in seconds.
  virtual double stop() = 0;
};

/// Any thread may call any member. The current device and stream belong to the calling thread.
class OPMUX_API DeviceInterface {
 public:
  virtual ~DeviceInterface();

  virtual int device_count() const = 0;
  virtual int current_device() const = 0;
  virtual void set_device(int index) = 0;
  /// False for a device that the process has not used, if making it current would cost memory. By default, true.
  virtual bool has_context(int index) const;
  /// A name such as "sm_90".
  virtual std::string architecture(int index) const = 0;
  /// The product's name, such as "NVIDIA H200". By default, empty.
  virtual std::string model(int index) const;
  /// How many blocks of a kernel can run side by side: multiprocessors, or compute units. By default, 1.
  virtual int core_count(int index) const;

  /// Null if the backend has no streams. It then needs none of the next three methods.
  virtual void* current_stream(int index) const;
  /// Makes later work on `stream` wait for the work that is on `earlier` now, without blocking the host.
  virtual void order_streams(int index, void* stream, void* earlier);
  /// Keeps `tensor` alive until the work that is on `stream` now has run. Releasing it must not call the device.
  virtual void hold_until_done(const Tensor& tensor, void* stream);
  /// Waits for the work that is on all streams of a device now, whoever made them.
  virtual void synchronize(int index);

  /// Whether work on the current stream would be recorded in a graph, or break one. By default, false.
  virtual bool is_capturing(int index) const;
  /// A stopwatch for the current stream. The default reads the host's clock, which suits a synchronous backend.
  virtual std::unique_ptr<Stopwatch> make_stopwatch(int index);

  /// Called with device `index` current, and never for zero bytes. Throws on failure.
  virtual void* allocate(int index, size_t bytes) = 0;
  virtual void deallocate(int index, void* data) noexcept = 0;

  /// One side is a device of this backend; the other is one too, or the CPU.
  virtual void copy_bytes(void* to, Device to_device, const void* from, Device from_device, size_t bytes) = 0;
  /// The tensors agree in shape and dtype and have any strides. By default, one copy_bytes() per contiguous run.
  virtual void copy(const Tensor& to, const Tensor& from);
  /// Sets each element to the bytes at `element`, in host memory. The tensor has elements and any strides, and its
  /// device is current. By default, it fills a tensor on the host, and calls copy().
  virtual void fill_elements(const Tensor& tensor, const void* element);

  /// The DLDeviceType under which tensors are exchanged. By default, kDLExtDev.
  virtual int32_t dlpack_device_type() const;
};

/// `devices` must live until the process ends. A second, different interface for one type is an error.
OPMUX_API void register_device_interface(DeviceType type, DeviceInterface& devices);

/// Throws if the backend has registered none.
OPMUX_API DeviceInterface& device_interface(DeviceType type);

namespace detail {

OPMUX_API DeviceInterface* find_device_interface(DeviceType type) noexcept;

inline bool is_capturing(Device device) {
  const DeviceInterface* devices = find_device_interface(device.type);
  return devices != nullptr && devices->is_capturing(device.index);
}

std::unique_ptr<Stopwatch> make_host_stopwatch();

/// What a framework lends to kernels, whatever their device.
class Framework {
 public:
  virtual int thread_count() const = 0;
  /// Calls `work(context)` on at least one of its threads and at most `count`, and waits for them.
  virtual void run_on_threads(int count, void (*work)(void* context) noexcept, void* context) const = 0;
  /// A new seed from its default generator.
  virtual uint64_t draw_seed() const = 0;

 protected:
  ~Framework() = default;
};

/// The supplier of streams and memory to operators: a framework, or C++ code that has chosen a stream. It applies to
/// its thread and to all libraries while it exists. Callers nest, and the innermost one that serves a device is used.
class OPMUX_API Caller {
 public:
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  /// The stream for a GPU. It is null, the default stream, if no Caller serves that GPU.
  static void* current_stream(int index);
  /// A tensor with room for `layout`, for use on the current stream. Undefined if no Caller has an allocator.
  static Tensor allocate_current(const TensorImpl& layout, Device device);
  /// That of the innermost Caller that is a framework, or null.
  static const Framework* current_framework();

 protected:
  Caller() noexcept;
  virtual ~Caller();

 private:
  static const Caller* find(Device device);

  virtual bool serves(Device device) const = 0;
  virtual void* stream(int /*index*/) const { return nullptr; }
  virtual Tensor allocate(const TensorImpl& /*layout*/, Device /*device*/) const { return {}; }
  virtual const Framework* framework() const { return nullptr; }

  const Caller* outer_;
};

/// Clears the last error of a GPU runtime, and throws it. Each library may have its own copy of that runtime.
using LaunchCheck = void (*)();
/// Makes the innermost DeviceGuard report the failures that `check` finds from now on.
OPMUX_API void watch_launches(LaunchCheck check) noexcept;

}  // namespace detail

/// Makes a device current until the end of the scope. The CPU, Meta and Device::kCurrent switch nothing. The outermost
/// guard does not go back to a device that has no context, such as GPU 0 on a new thread, since that would create one.
///
/// A GPU launch returns no status. So if the scope called gpu::stream() and ends normally, the destructor throws for a
/// failed launch, after it has restored the previous device.
class OPMUX_API DeviceGuard {
 public:
  explicit DeviceGuard(Device device) {
    if (device.type > DeviceType::Meta) enter(device);
  }
  ~DeviceGuard() noexcept(false) {  // NOLINT(bugprone-unsafe-to-allow-exceptions): never while unwinding
    if (devices_ != nullptr) leave();
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  friend void detail::watch_launches(detail::LaunchCheck check) noexcept;

  void enter(Device device);
  void leave();
  void note_failed_launch() noexcept;

  DeviceInterface* devices_ = nullptr;
  int previous_ = 0;
  int exceptions_at_entry_ = 0;
  DeviceGuard* outer_ = nullptr;
  detail::LaunchCheck check_ = nullptr;
  std::exception_ptr failed_launch_;
};

}  // namespace opmux
