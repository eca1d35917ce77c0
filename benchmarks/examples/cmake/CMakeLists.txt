cmake_minimum_required(VERSION 3.24)
project(bench LANGUAGES CXX CUDA)

execute_process(COMMAND adaptbench --include-dir OUTPUT_VARIABLE ADAPTBENCH_INCLUDE_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_library(bench SHARED fill.cu sort.cpp)
target_include_directories(bench PRIVATE "${ADAPTBENCH_INCLUDE_DIR}")
target_compile_features(bench PRIVATE cxx_std_17 cuda_std_17)
