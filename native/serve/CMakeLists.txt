# The drafter, as a library that llama-server.patch links into llama.cpp.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
get_filename_component(NATIVE .. ABSOLUTE)
get_filename_component(DATA ../../data/workloads ABSOLUTE)

file(GLOB KNOWLEDGE ${DATA}/adaptive.json ${DATA}/primer/*.txt)
add_custom_command(
    OUTPUT knowledge.c
    COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/embed.py ${DATA} knowledge.c
    DEPENDS embed.py ${KNOWLEDGE}
    VERBATIM)

file(GLOB SOURCES ../base/*.c ../drafters/adaptive/*.c ../drafters/serving/*.c)
add_library(workbench-drafter STATIC
    ${SOURCES} ../drafters/history.c ../formats/file.c ../formats/native/reader.c open.c knowledge.c)
target_include_directories(workbench-drafter PUBLIC ${NATIVE})

# The flags of toolchain.py in place of llama.cpp's, so that the server rounds as the replay does.
set_target_properties(workbench-drafter PROPERTIES
    COMPILE_OPTIONS "-std=c11;-O3"
    COMPILE_DEFINITIONS "_DEFAULT_SOURCE;_DARWIN_C_SOURCE"
    POSITION_INDEPENDENT_CODE ON)
