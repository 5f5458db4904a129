// A plan from the C interface must be all that a program needs to run a kernel with OpenCL alone.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "tests/lib/c/check.h"

enum { kM = 3, kN = 4, kK = 5, kMaxBuffers = 8 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_mem buffers[kMaxBuffers];

static void OpenDevice(void) {
  cl_platform_id platforms[8];
  cl_uint count = 0;
  CHECK(clGetPlatformIDs(8, platforms, &count) == CL_SUCCESS);
  for (cl_uint i = 0; i < count && i < 8 && !device; ++i) {
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  }
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  CHECK(queue != NULL);
}

static cl_int SetArgument(cl_kernel kernel, cl_uint index, const planreg_argument* argument) {
  const double value = argument->value;
  switch (argument->kind) {
    case PLANREG_ARGUMENT_INT:
      return clSetKernelArg(kernel, index, sizeof(cl_int), &(cl_int){(cl_int)value});
    case PLANREG_ARGUMENT_UINT:
      return clSetKernelArg(kernel, index, sizeof(cl_uint), &(cl_uint){(cl_uint)value});
    case PLANREG_ARGUMENT_LONG:
      return clSetKernelArg(kernel, index, sizeof(cl_long), &(cl_long){(cl_long)value});
    case PLANREG_ARGUMENT_FLOAT:
      return clSetKernelArg(kernel, index, sizeof(cl_float), &(cl_float){(cl_float)value});
    default:
      return clSetKernelArg(kernel, index, sizeof(cl_mem),
                            &(cl_mem){argument->buffer < 0 ? NULL : buffers[argument->buffer]});
  }
}

static void RunStep(const planreg_plan* plan, const planreg_step* step) {
  if (!*step->kernel) {
    CHECK(clEnqueueFillBuffer(queue, buffers[step->zeroed_buffer], &(cl_uchar){0}, 1, 0,
                              planreg_plan_buffer(plan, step->zeroed_buffer)->bytes, 0, NULL,
                              NULL) == CL_SUCCESS);
    return;
  }
  cl_program program =
      clCreateProgramWithSource(context, step->source_count, step->sources, NULL, NULL);
  CHECK(clBuildProgram(program, 1, &device, step->build_options, NULL, NULL) == CL_SUCCESS);
  cl_kernel kernel = clCreateKernel(program, step->kernel, NULL);
  for (cl_uint i = 0; i < step->argument_count; ++i) {
    CHECK(SetArgument(kernel, i, &step->arguments[i]) == CL_SUCCESS);
  }
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, step->global, step->local, 0, NULL, NULL) ==
        CL_SUCCESS);
  CHECK(clFinish(queue) == CL_SUCCESS);
  clReleaseKernel(kernel);
  clReleaseProgram(program);
}

static void CheckProduct(const planreg_plan* plan) {
  float values[kN * kK];  // Every buffer starts with these.
  for (int i = 0; i < kN * kK; ++i) values[i] = (float)(i % 7);
  size_t count = 0;
  for (const planreg_buffer* buffer; (buffer = planreg_plan_buffer(plan, count)); ++count) {
    CHECK(count < kMaxBuffers && buffer->bytes <= sizeof values);
    buffers[count] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, buffer->bytes, values, NULL);
  }
  for (size_t i = 0; planreg_plan_step(plan, i); ++i) RunStep(plan, planreg_plan_step(plan, i));

  float dst[kM][kN];
  CHECK_TEXT(planreg_plan_buffer(plan, 2)->name, "dst");
  CHECK(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof dst, dst, 0, NULL, NULL) ==
        CL_SUCCESS);
  for (int row = 0; row < kM; ++row) {
    for (int col = 0; col < kN; ++col) {
      float sum = 0;
      for (int i = 0; i < kK; ++i) sum += values[row * kK + i] * values[col * kK + i];
      CHECK(dst[row][col] == sum / 2);
    }
  }
  for (size_t i = 0; i < count; ++i) clReleaseMemObject(buffers[i]);
}

int main(void) {
  planreg_selector* selector = OpenSelector(PRODUCT_REGISTRY, NULL);
  planreg_problem* problem = NewProblem("matmul --wtag=ba --attr-scales=src:common:0.5 3x5:5x4");
  planreg_selection* selection = NewSelection(1);
  CHECK_OK(planreg_select(selector, problem, NULL, selection));
  planreg_plan* plan;
  CHECK_OK(planreg_plan_create(&plan, &last_error));
  CHECK_OK(planreg_resolve(selector, problem, planreg_selection_candidate(selection, 0), plan,
                           &last_error));
  OpenDevice();
  CheckProduct(plan);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  planreg_plan_destroy(plan);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
  planreg_selector_destroy(selector);
  return 0;
}
