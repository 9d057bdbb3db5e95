#include "devices/opencl/staging.h"

#include <algorithm>

namespace tsrun::opencl {

Staging::Staging(cl_context context, cl_command_queue queue) : queue_(queue) {
  cl_int status = CL_SUCCESS;
  buffer_.reset(cl().clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR,
                                    parts * part_bytes, nullptr, &status));
  check(status, "allocate pinned memory");
  memory_ = static_cast<std::byte*>(cl().clEnqueueMapBuffer(queue, buffer_.get(), CL_TRUE,
                                                            CL_MAP_WRITE, 0, parts * part_bytes, 0,
                                                            nullptr, nullptr, &status));
  check(status, "map pinned memory");
}

Staging::~Staging() {
  cl().clEnqueueUnmapMemObject(queue_, buffer_.get(), memory_, 0, nullptr, nullptr);
  cl().clFinish(queue_);
}

void Staging::upload(std::span<const std::byte> from, cl_mem to) {
  for (std::size_t done = 0; done < from.size(); done += part_bytes, next_ = (next_ + 1) % parts) {
    if (cl_event last = copies_[next_].get())
      check(cl().clWaitForEvents(1, &last), "copy to the device");
    std::byte* part = memory_ + next_ * part_bytes;
    const std::size_t bytes = std::min(part_bytes, from.size() - done);
    std::copy_n(from.data() + done, bytes, part);
    cl_event copy = nullptr;
    check(cl().clEnqueueWriteBuffer(queue_, to, CL_FALSE, done, bytes, part, 0, nullptr, &copy),
          "copy to the device");
    copies_[next_].reset(copy);
    cl().clFlush(queue_);
  }
}

}  // namespace tsrun::opencl
