// A square of land around the origin, whose heights come from a texture.
layout(set = 1, binding = 0) uniform sampler2D heightMap;
layout(push_constant) uniform Terrain { float side; float peak; float focalPixels; float edgePixels; };

vec3 ground(vec2 uv) {
    vec2 across = (uv - 0.5) * side;
    return vec3(across.x, textureLod(heightMap, uv, 0.0).r * peak, across.y);
}
