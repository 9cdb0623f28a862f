// What the ray workloads share: the scene, the camera and the picture.
#extension GL_EXT_scalar_block_layout : require

struct Vertex {
    vec3 position;
    vec3 normal;
    vec2 uv;
};

layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1, scalar) readonly buffer Vertices { Vertex vertices[]; };
layout(binding = 2, scalar) readonly buffer Triangles { uvec3 triangles[]; };
layout(binding = 3) writeonly buffer Picture { uint pixels[]; };

const vec3 EYE = vec3(3.0, 7.0, 16.0);
const vec3 SUN = vec3(0.48, 0.64, 0.6);
const vec3 SKY = vec3(0.55, 0.7, 0.95);
const float FAR = 1000.0;
// Keeps a ray from meeting the surface that it leaves.
const float NEAR = 0.002;

vec3 through_pixel(vec2 pixel, vec2 size) {
    const vec3 ahead = normalize(vec3(0.0, 0.0, 3.0) - EYE);
    const vec3 right = normalize(cross(ahead, vec3(0.0, 1.0, 0.0)));
    vec2 at = (pixel - 0.5 * size) / size.y * 0.8;
    return normalize(ahead + at.x * right + at.y * cross(ahead, right));
}

vec3 normal_at(uint primitive, vec2 weights) {
    uvec3 corners = triangles[primitive];
    return normalize((1.0 - weights.x - weights.y) * vertices[corners.x].normal
        + weights.x * vertices[corners.y].normal + weights.y * vertices[corners.z].normal);
}

vec3 albedo_at(vec3 position) {
    return position.y < 0.3 ? vec3(0.45, 0.6, 0.35) : vec3(0.8, 0.62, 0.5);
}

void paint(uvec2 pixel, uint width, vec3 color) {
    pixels[pixel.y * width + pixel.x] = packUnorm4x8(vec4(sqrt(color), 1.0));
}
