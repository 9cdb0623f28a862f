#version 450
// Transcendental functions: a sum of damped harmonics.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Inputs { float inputs[]; };
layout(binding = 1) writeonly buffer Outputs { float outputs[]; };
layout(push_constant) uniform Parameters { uint terms; };

void main() {
    float x = inputs[gl_GlobalInvocationID.x];
    float sum = 0.0;
    for (uint k = 1; k <= terms; k++) {
        float t = x * float(k) * 0.375;
        sum += sin(t) * exp(-0.5 * t) + cos(0.7 * t) * log(2.0 + t) + pow(1.0 + t, 0.3) + atan(t);
    }
    outputs[gl_GlobalInvocationID.x] = sum;
}
