#version 450
// Writes a surface's properties for later lighting.
#include "surface.glsl"
layout(location = 0) out vec4 outPosition;
layout(location = 1) out vec4 outNormal;
layout(location = 2) out vec4 outAlbedo;

void main() {
    outPosition = vec4(position, 1.0);
    outNormal = vec4(normalize(normal), material.a);
    outAlbedo = vec4(texture(albedoMap, uv).rgb * material.rgb, 1.0);
}
