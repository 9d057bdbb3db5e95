#pragma once

#include "backends/opencl/discovery.h"
#include "backends/opencl/kernel_source.h"

namespace tsrun::opencl {

/// A device that is awake: its context and its in-order queue.
class Queue {
 public:
  Queue(const FoundDevice& device, bool profile);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  Owned<cl_program> from_source(const std::string& source, Ptx ptx = Ptx::None) const;
  /// Null if the driver does not take it.
  Owned<cl_program> from_binary(const std::string& binary) const;
  /// The most work-items that the driver can run in one group of this kernel.
  std::size_t largest_group(cl_kernel kernel) const;
  Owned<cl_mem> allocate(std::size_t bytes);
  /// Frees a buffer that launches may have been given. It may outlive the queue.
  std::function<void(std::byte*)> releaser() const;
  /// How many that has freed.
  std::uint64_t releases() const { return held_->releases; }

  /// Keeps launches back, to be sent before whatever is queued or awaited next.
  void hold(const void* holder, std::function<void()> send) {
    held_->holder = holder;
    held_->send = std::move(send);
  }
  bool is_held_by(const void* holder) const { return held_->send && held_->holder == holder; }
  void send_held();
  void drop_held();

  void write(std::span<const std::byte> from, cl_mem to);
  void read(cl_mem from, std::span<std::byte> to);
  void copy(cl_mem from, std::size_t from_offset, cl_mem to, std::size_t to_offset,
            std::size_t bytes);
  /// When profiling: the place in take_timings() of the next kernel that a plan runs.
  std::size_t new_timer() { return profile_ ? timers_++ : 0; }
  /// Its time is shared evenly among the timers.
  void enqueue(cl_kernel kernel, std::size_t groups, std::size_t group_size,
               std::span<const std::size_t> timers);
  /// Has the device start on what is queued.
  void flush();
  void finish();
  /// Another queue, whose work runs beside that of this one. Null if the driver has none.
  Owned<cl_command_queue> second_queue() const;
  cl_context context() const { return context_.get(); }
  void abandon();

  /// How many groups of a chain have ended. Between launches it is 0.
  cl_mem chain_counter();
  cl_mem fault_buffer();
  /// The number under which a launch reports a fault at one of `sites`.
  cl_int watch(std::shared_ptr<const std::vector<KernelFault>> sites);

  std::vector<Interval> take_timings();

 private:
  /// The layout of the fault buffer; see report() in scalar.cl.
  struct FaultRecord {
    cl_int launch = 0;
    cl_int site = 0;
    cl_long value = 0;
  };
  struct Timed {
    Owned<cl_event> event;
    std::vector<std::size_t> timers;
  };
  struct Held {
    const void* holder = nullptr;
    std::function<void()> send;
    std::vector<Owned<cl_mem>> freed;  ///< Those launches may still need them.
    std::uint64_t releases = 0;
  };

  Owned<cl_program> for_hopper(cl_program built) const;
  void clear(cl_mem buffer, std::size_t bytes);
  void throw_fault();

  const FoundDevice& device_;
  bool profile_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Owned<cl_mem> counter_;
  Owned<cl_mem> faults_;
  std::vector<std::shared_ptr<const std::vector<KernelFault>>> watched_;
  std::vector<Timed> timed_;
  std::size_t timers_ = 0;
  std::shared_ptr<Held> held_ = std::make_shared<Held>();
  double first_queued_ = 0;  ///< When the host queued the first of those.
};

inline cl_mem as_buffer(std::byte* memory) { return reinterpret_cast<cl_mem>(memory); }

/// Empty if the driver gives none.
std::string binary_of(cl_program program);

}  // namespace tsrun::opencl
