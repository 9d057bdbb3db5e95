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

  Owned<cl_program> from_source(const std::string& source) const;
  /// Null if the driver does not take it.
  Owned<cl_program> from_binary(const std::string& binary) const;
  /// The most work-items that the driver can run in one group of this kernel.
  std::size_t largest_group(cl_kernel kernel) const;
  Owned<cl_mem> allocate(std::size_t bytes);

  void write(std::span<const std::byte> from, cl_mem to);
  void read(cl_mem from, std::span<std::byte> to);
  void copy(cl_mem from, std::size_t from_offset, cl_mem to, std::size_t to_offset,
            std::size_t bytes);
  /// `continues` says that it is timed together with the pass before it.
  void enqueue(cl_kernel kernel, std::size_t groups, std::size_t group_size, bool continues);
  void finish();
  void abandon();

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
    bool continues;
  };

  void clear_faults();
  void throw_fault();

  const FoundDevice& device_;
  bool profile_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Owned<cl_mem> faults_;
  std::vector<std::shared_ptr<const std::vector<KernelFault>>> watched_;
  std::vector<Timed> timed_;
  double first_queued_ = 0;  ///< When the host queued the first of those.
};

/// Empty if the driver gives none.
std::string binary_of(cl_program program);

}  // namespace tsrun::opencl
