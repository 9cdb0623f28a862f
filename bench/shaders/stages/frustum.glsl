// Whether a sphere reaches inside the four side planes of a camera.
bool inFrustum(mat4 viewProjection, vec3 centre, float radius) {
    mat4 rows = transpose(viewProjection);
    vec4 planes[4] = vec4[](rows[3] + rows[0], rows[3] - rows[0], rows[3] + rows[1], rows[3] - rows[1]);
    bool inside = true;
    for (int i = 0; i < 4; i++) {
        inside = inside && dot(planes[i], vec4(centre, 1.0)) > -radius * length(planes[i].xyz);
    }
    return inside;
}
