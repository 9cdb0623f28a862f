#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define real4 f16vec4
#define real4x4 f16mat4
#include "convolution.glsl"
