#version 460
#extension GL_EXT_ray_query : require
#include "garden.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const bool HAS_SHADOWS = false;

bool is_shadowed(vec3 position) {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, gl_RayFlagsTerminateOnFirstHitEXT, 0xff, position, NEAR, SUN, FAR);
    while (rayQueryProceedEXT(query)) {}
    return rayQueryGetIntersectionTypeEXT(query, true) != gl_RayQueryCommittedIntersectionNoneEXT;
}

void main() {
    uvec2 size = gl_NumWorkGroups.xy * gl_WorkGroupSize.xy;
    vec3 direction = through_pixel(vec2(gl_GlobalInvocationID.xy) + 0.5, vec2(size));
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, gl_RayFlagsNoneEXT, 0xff, EYE, 0.0, direction, FAR);
    while (rayQueryProceedEXT(query)) {}

    vec3 color = SKY;
    if (rayQueryGetIntersectionTypeEXT(query, true) != gl_RayQueryCommittedIntersectionNoneEXT) {
        vec3 position = EYE + direction * rayQueryGetIntersectionTEXT(query, true);
        vec3 normal = normal_at(
            rayQueryGetIntersectionPrimitiveIndexEXT(query, true), rayQueryGetIntersectionBarycentricsEXT(query, true));
        float light = max(dot(normal, SUN), 0.0);
        if (HAS_SHADOWS && is_shadowed(position + normal * NEAR)) light = 0.0;
        color = albedo_at(position) * (light + 0.15 * SKY);
    }
    paint(gl_GlobalInvocationID.xy, size.x, color);
}
