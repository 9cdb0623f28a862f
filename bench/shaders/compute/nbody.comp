#version 450
// All-pairs gravity, with bodies staged through shared memory a tile at a time.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Bodies { vec4 bodies[]; };
layout(binding = 1) writeonly buffer Accelerations { vec4 accelerations[]; };
layout(push_constant) uniform Parameters { uint count; float softening; };
shared vec4 tile[256];

void main() {
    vec3 position = bodies[gl_GlobalInvocationID.x].xyz;
    vec3 acceleration = vec3(0.0);
    for (uint base = 0; base < count; base += gl_WorkGroupSize.x) {
        tile[gl_LocalInvocationID.x] = bodies[base + gl_LocalInvocationID.x];
        barrier();
        for (uint j = 0; j < gl_WorkGroupSize.x; j++) {
            vec4 other = tile[j];
            vec3 r = other.xyz - position;
            float inverse = inversesqrt(dot(r, r) + softening);
            acceleration += r * (other.w * inverse * inverse * inverse);
        }
        barrier();
    }
    accelerations[gl_GlobalInvocationID.x] = vec4(acceleration, 0.0);
}
