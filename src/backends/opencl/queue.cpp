#include "backends/opencl/queue.h"

#include <utility>

#include "backends/opencl/hopper_ptx.h"
#include "core/abort.h"

namespace tsrun::opencl {
namespace {

std::int64_t nanoseconds_of(cl_event event, cl_profiling_info moment) {
  cl_ulong nanoseconds = 0;
  check(cl().clGetEventProfilingInfo(event, moment, sizeof nanoseconds, &nanoseconds, nullptr),
        "time a kernel");
  return static_cast<std::int64_t>(nanoseconds);
}

}  // namespace

std::string binary_of(cl_program program) {
  std::size_t size = 0;
  if (cl().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) !=
      CL_SUCCESS)
    return {};
  std::string binary(size, '\0');
  char* data = binary.data();
  if (cl().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr) !=
      CL_SUCCESS)
    return {};
  return binary;
}

Queue::Queue(const FoundDevice& device, bool profile) : device_(device), profile_(profile) {
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device.platform), 0};
  cl_int status = CL_SUCCESS;
  context_.reset(cl().clCreateContext(properties.data(), 1, &device.id, nullptr, nullptr, &status));
  check(status, cat("open ", device.info.spec));
  queue_.reset(cl().clCreateCommandQueue(context_.get(), device.id,
                                         profile ? CL_QUEUE_PROFILING_ENABLE : 0, &status));
  check(status, cat("make a queue on ", device.info.spec));
}

Queue::~Queue() { cl().clFinish(queue_.get()); }

Owned<cl_program> Queue::from_binary(const std::string& binary) const {
  const std::size_t size = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(cl().clCreateProgramWithBinary(context_.get(), 1, &device_.id, &size,
                                                           &data, nullptr, &status));
  if (status == CL_SUCCESS) {
    status = cl().clBuildProgram(program.get(), 1, &device_.id, device_.build_options.c_str(),
                                 nullptr, nullptr);
  }
  return status == CL_SUCCESS ? std::move(program) : nullptr;
}

Owned<cl_program> Queue::from_source(const std::string& source, Ptx ptx) const {
  const char* text = source.c_str();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(
      cl().clCreateProgramWithSource(context_.get(), 1, &text, nullptr, &status));
  check(status, "take a program");
  status = cl().clBuildProgram(program.get(), 1, &device_.id, device_.build_options.c_str(),
                               nullptr, nullptr);
  try {
    check(status, cat("compile kernels for ", device_.info.spec));
  } catch (Abort& abort) {
    auto log = split(
        query_text(cl().clGetProgramBuildInfo, program.get(), device_.id, CL_PROGRAM_BUILD_LOG),
        '\n');
    log.resize(std::min<std::size_t>(log.size(), 12));
    for (std::string& line : log) abort.error().note(std::move(line), {});
    throw;
  }
  return ptx == Ptx::Hopper ? for_hopper(program.get()) : std::move(program);
}

Owned<cl_program> Queue::for_hopper(cl_program built) const {
  const std::optional<std::string> text = uncover_hopper_ptx(binary_of(built));
  Owned<cl_program> program = text ? from_binary(*text) : nullptr;
  check(program ? CL_SUCCESS : CL_INVALID_BINARY, "compile kernels for sm_90a");
  return program;
}

std::size_t Queue::largest_group(cl_kernel kernel) const {
  std::size_t size = 0;
  check(cl().clGetKernelWorkGroupInfo(kernel, device_.id, CL_KERNEL_WORK_GROUP_SIZE, sizeof size,
                                      &size, nullptr),
        "describe a kernel");
  return std::max<std::size_t>(size, 1);
}

Owned<cl_mem> Queue::allocate(std::size_t bytes) {
  cl_int status = CL_SUCCESS;
  // OpenCL has no empty buffers.
  Owned<cl_mem> buffer(cl().clCreateBuffer(context_.get(), CL_MEM_READ_WRITE,
                                           std::max<std::size_t>(bytes, 1), nullptr, &status));
  check(status, cat("allocate ", byte_size(bytes), " on ", device_.info.spec));
  return buffer;
}

std::function<void(std::byte*)> Queue::releaser() const {
  return [held = held_](std::byte* memory) {
    Owned<cl_mem> buffer(as_buffer(memory));
    if (held->send) return held->freed.push_back(std::move(buffer));
    ++held->releases;
  };
}

void Queue::send_held() {
  if (!held_->send) return;
  std::exchange(held_->send, nullptr)();
  drop_held();
}

void Queue::drop_held() {
  held_->send = nullptr;
  held_->releases += held_->freed.size();
  held_->freed.clear();
}

void Queue::write(std::span<const std::byte> from, cl_mem to) {
  if (from.empty()) return;  // OpenCL copies no empty range.
  send_held();
  check(cl().clEnqueueWriteBuffer(queue_.get(), to, CL_TRUE, 0, from.size(), from.data(), 0,
                                  nullptr, nullptr),
        "copy to the device");
}

void Queue::read(cl_mem from, std::span<std::byte> to) {
  if (to.empty()) return finish();
  send_held();
  check(cl().clEnqueueReadBuffer(queue_.get(), from, CL_TRUE, 0, to.size(), to.data(), 0, nullptr,
                                 nullptr),
        "copy from the device");
  throw_fault();
}

void Queue::copy(cl_mem from, std::size_t from_offset, cl_mem to, std::size_t to_offset,
                 std::size_t bytes) {
  if (bytes == 0) return;
  send_held();
  check(cl().clEnqueueCopyBuffer(queue_.get(), from, to, from_offset, to_offset, bytes, 0, nullptr,
                                 nullptr),
        "copy within the device");
}

void Queue::enqueue(cl_kernel kernel, std::size_t groups, std::size_t group_size,
                    std::span<const std::size_t> timers) {
  send_held();
  if (profile_ && timed_.empty()) first_queued_ = clock_milliseconds();
  const std::size_t items = groups * group_size;
  cl_event event = nullptr;

  check(cl().clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &items, &group_size, 0,
                                    nullptr, profile_ ? &event : nullptr),
        "launch a kernel");
  if (profile_) timed_.push_back({Owned<cl_event>(event), {timers.begin(), timers.end()}});
}

void Queue::flush() {
  send_held();
  check(cl().clFlush(queue_.get()), "run a kernel");
}

Owned<cl_command_queue> Queue::second_queue() const {
  return Owned<cl_command_queue>(cl().clCreateCommandQueue(context_.get(), device_.id, 0, nullptr));
}

void Queue::finish() {
  send_held();
  check(cl().clFinish(queue_.get()), "run a kernel");
  throw_fault();
}

void Queue::abandon() {
  drop_held();
  timers_ = 0;
  cl().clFinish(queue_.get());
  timed_.clear();
  if (!std::exchange(watched_, {}).empty()) clear(faults_.get(), sizeof(FaultRecord));
}

cl_mem Queue::chain_counter() {
  if (!counter_) clear((counter_ = allocate(sizeof(cl_uint))).get(), sizeof(cl_uint));
  return counter_.get();
}

cl_mem Queue::fault_buffer() {
  if (!faults_) clear((faults_ = allocate(sizeof(FaultRecord))).get(), sizeof(FaultRecord));
  return faults_.get();
}

void Queue::clear(cl_mem buffer, std::size_t bytes) {
  const std::vector<std::byte> zeros(bytes);
  check(cl().clEnqueueWriteBuffer(queue_.get(), buffer, CL_TRUE, 0, bytes, zeros.data(), 0, nullptr,
                                  nullptr),
        "copy to the device");
}

cl_int Queue::watch(std::shared_ptr<const std::vector<KernelFault>> sites) {
  watched_.push_back(std::move(sites));
  return static_cast<cl_int>(watched_.size());
}

void Queue::throw_fault() {
  const auto watched = std::exchange(watched_, {});
  if (watched.empty()) return;
  FaultRecord record;
  check(cl().clEnqueueReadBuffer(queue_.get(), faults_.get(), CL_TRUE, 0, sizeof record, &record, 0,
                                 nullptr, nullptr),
        "copy from the device");
  if (record.launch == 0) return;
  clear(faults_.get(), sizeof(FaultRecord));
  KernelFault fault = watched.at(record.launch - 1)->at(record.site);
  fault.index = record.value;
  throw KernelFault(fault);
}

std::vector<Interval> Queue::take_timings() {
  send_held();
  if (timed_.empty()) return {};
  check(cl().clFinish(queue_.get()), "run a kernel");
  const std::int64_t zero = nanoseconds_of(timed_[0].event.get(), CL_PROFILING_COMMAND_QUEUED);
  std::vector<Interval> timings(std::exchange(timers_, 0));
  for (const Timed& timed : std::exchange(timed_, {})) {
    const std::int64_t start = nanoseconds_of(timed.event.get(), CL_PROFILING_COMMAND_START);
    const std::int64_t end = nanoseconds_of(timed.event.get(), CL_PROFILING_COMMAND_END);
    const double share =
        static_cast<double>(end - start) / 1e6 / static_cast<double>(timed.timers.size());
    double begun = first_queued_ + static_cast<double>(start - zero) / 1e6;
    for (const std::size_t timer : timed.timers) {
      Interval& time = timings.at(timer);
      time = {time.milliseconds > 0 ? time.start : begun, time.milliseconds + share};
      begun += share;
    }
  }
  return timings;
}

}  // namespace tsrun::opencl
