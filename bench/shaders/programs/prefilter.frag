#version 450
// Blurs a cube map for a rough surface, by sampling it along GGX-distributed directions.
layout(binding = 0) uniform samplerCube sky;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

const uint SAMPLES = 64;
const float ALPHA = 0.25;
const float PI = 3.14159265;

void main() {
    vec2 angle = uv * vec2(2.0 * PI, PI);
    vec3 normal = vec3(sin(angle.y) * cos(angle.x), cos(angle.y), sin(angle.y) * sin(angle.x));
    vec3 tangent = vec3(-sin(angle.x), 0.0, cos(angle.x));
    mat3 frame = mat3(tangent, cross(normal, tangent), normal);
    vec4 sum = vec4(0.0);
    for (uint i = 0; i < SAMPLES; i++) {
        float around = 2.0 * PI * float(i) / float(SAMPLES);
        float height = float(bitfieldReverse(i)) / 4294967296.0;
        float cosine = sqrt((1.0 - height) / (1.0 + (ALPHA * ALPHA - 1.0) * height));
        vec3 halfway = frame * vec3(sqrt(1.0 - cosine * cosine) * vec2(cos(around), sin(around)), cosine);
        vec3 light = reflect(-normal, halfway);
        float weight = dot(normal, light);
        if (weight > 0.0) {
            sum += vec4(textureLod(sky, light, 0.5 + 3.0 * height).rgb, 1.0) * weight;
        }
    }
    color = sum / sum.a;
}
