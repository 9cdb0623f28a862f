// Places a paper crane, whose head points along x and whose wings spread along z.
layout(location = 0) in vec3 corner;
// Where it is, and its size.
layout(location = 1) in vec4 place;
// Its heading, climb, bank and wing beat.
layout(location = 2) in vec4 attitude;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 paperCoordinate;
layout(location = 2) out vec3 local;

mat2 rotation(float angle) {
    return mat2(cos(angle), sin(angle), -sin(angle), cos(angle));
}

void main() {
    const vec2 SHOULDER = vec2(0.12, 0.05);
    vec3 p = vec3(corner.xy, abs(corner.z));
    if (p.z > 0.2) p.zy = rotation(attitude.w) * (p.zy - SHOULDER) + SHOULDER;
    p.z *= sign(corner.z);
    p.zy = rotation(attitude.z) * p.zy;
    p.xy = rotation(attitude.y) * p.xy;
    p.xz = rotation(attitude.x) * p.xz;

    position = place.xyz + p * place.w;
    paperCoordinate = vec3(vec2(corner.x, abs(corner.z) + corner.y * 0.8) * 1.7, gl_InstanceIndex % 4);
    local = corner;
    gl_Position = project(position);
}
