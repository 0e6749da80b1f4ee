cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES C)

find_package(manycore REQUIRED)
manycore_enable_cuda()
manycore_add_plugin(example plugin.c kernel.cu)
