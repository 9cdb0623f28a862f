// Arches of copper pipes that stand in the lake. An instance is a pipe, and needs no vertex buffer.
layout(constant_id = 0) const int LENGTHWISE = 1;
layout(constant_id = 1) const int AROUND = 1;
layout(constant_id = 2) const int LANES = 1;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
// The distance along the pipe, and how much of a collar it is there.
layout(location = 2) out vec2 surface;

const ivec2 CORNERS[6] = ivec2[](ivec2(0, 0), ivec2(1, 0), ivec2(0, 1), ivec2(0, 1), ivec2(1, 0), ivec2(1, 1));

void main() {
    int quad = gl_VertexIndex / 6;
    ivec2 grid = ivec2(quad / AROUND, quad % AROUND) + CORNERS[gl_VertexIndex % 6];
    float arch = float(gl_InstanceIndex / LANES);
    int lane = gl_InstanceIndex % LANES;

    float along = PI * float(grid.x) / float(LENGTHWISE), around = 2.0 * PI * float(grid.y) / float(AROUND);
    float collar = float((grid.x + lane * 23 + 9) % 64 < 3);
    // The lanes wind round each other like the strands of a rope.
    float twist = 2.0 * PI * float(lane) / float(LANES) + along * 3.0;
    vec3 outward = vec3(cos(along), sin(along), 0.0), axis = vec3(0.0, 0.0, 1.0);
    normal = outward * cos(around) + axis * sin(around);
    vec3 local = outward * (5.3 + 0.46 * cos(twist)) + axis * 0.46 * sin(twist) + normal * (0.17 + 0.035 * collar);

    float depth = 19.0 + arch * (9.0 + arch * 2.5);
    position = local + vec3(depth * SUN.x / -SUN.z + 0.9 - arch * 0.4, 0.0, -depth);
    surface = vec2(along * 5.3 + float(lane) * 7.0, collar);
    gl_Position = project(position);
}
