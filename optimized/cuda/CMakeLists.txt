# What the GPU build and the simulator share: planning that runs on the host alone.
assay_add_library(cuda_host base/axes.cpp base/cut.cpp base/error_flag.cpp dense/plan.cpp)
assay_publish_headers(assay_cuda_host)
target_include_directories(assay_cuda_host PRIVATE .)
target_link_libraries(assay_cuda_host PUBLIC assay::core PRIVATE $<BUILD_INTERFACE:fmt::fmt>)
set_target_properties(assay_cuda_host PROPERTIES EXCLUDE_FROM_ALL ON)

set(dense_kernels dense/reduce.cu dense/reduce_backward.cu dense/softmax.cu
  dense/softmax_backward.cu)
set(norm_kernels norms/backward.cu norms/forward.cu)
set(indexed_kernels
  indexed/bag_entries.cu
  indexed/batch_index_select.cu
  indexed/embedding_bag.cu
  indexed/embedding_bag_backward.cu
  indexed/gather.cu
  indexed/group_index_select.cu
  indexed/key_starts.cu
  indexed/sample_weights_backward.cu
  indexed/scatter.cu
  indexed/scatter_back.cu
  indexed/sort.cu
  indexed/sparse_backward.cu
  indexed/upload.cu)
set(table_kernels tables/forward.cu tables/gradients.cu tables/sample_weights_backward.cu
  tables/table_bags.cu)

if(ASSAY_HAS_CUDA)
  # Starting nvcc costs more than any of these small files.
  assay_unify_kernels(indexed_on_gpu.cu ${indexed_kernels})
  assay_unify_kernels(norms_on_gpu.cu ${norm_kernels})
  assay_unify_kernels(tables_on_gpu.cu ${table_kernels})
  assay_add_library(cuda gpu/queue.cpp gpu/run.cpp ${dense_kernels} indexed_on_gpu.cu
    norms_on_gpu.cu tables_on_gpu.cu)
  assay_configure_cuda_target(assay_cuda)
  target_include_directories(assay_cuda PRIVATE .)
  target_link_libraries(assay_cuda PUBLIC assay::cuda_host CUDA::cudart_static)
  # Only a written fma may fuse, so that a GPU rounds as the simulator does. Warning 554 is about
  # the conversion of a view to a const one, which a const view rightly never calls.
  target_compile_options(assay_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;-diag-suppress=554>")
endif()

if(NOT ASSAY_BUILD_TOOL)
  return()
endif()
find_package(Boost 1.80 CONFIG QUIET COMPONENTS context)
if(NOT TARGET Boost::context)
  message(NOTICE "assay: Boost.Context was not found, so the CUDA simulator is left out.")
  return()
endif()

# The same kernel files, as C++.
assay_unify_kernels(dense_on_sim.cpp ${dense_kernels})
assay_unify_kernels(indexed_on_sim.cpp ${indexed_kernels})
assay_unify_kernels(norms_on_sim.cpp ${norm_kernels})
assay_unify_kernels(tables_on_sim.cpp ${table_kernels})
set(sim_sources dense_on_sim.cpp indexed_on_sim.cpp norms_on_sim.cpp tables_on_sim.cpp)
list(TRANSFORM sim_sources PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
assay_add_library(cuda_sim sim/block.cpp sim/fiber.cpp sim/intrinsics.cpp sim/memory.cpp
  sim/queue.cpp sim/run.cpp sim/sectors.cpp ${sim_sources})
assay_unify_folders(assay_cuda_sim sim)
target_include_directories(assay_cuda_sim PUBLIC sim/include PRIVATE .)
target_link_libraries(assay_cuda_sim PUBLIC assay::cuda_host PRIVATE Boost::context fmt::fmt)
target_compile_options(assay_cuda_sim PRIVATE -ffp-contract=off)
# The checks take most of a simulation's time, and these files are slow to optimise.
set_source_files_properties(${sim_sources} PROPERTIES COMPILE_OPTIONS
  $<IF:$<BOOL:${ASSAY_SANITIZE}>,-Og,-O1>)
