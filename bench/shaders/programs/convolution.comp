#version 450
#define real4 vec4
#define real4x4 mat4
#include "convolution.glsl"
