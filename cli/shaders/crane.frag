// Folded paper: flat facets, through which the low sun shines.
layout(binding = 0) uniform sampler2DArray paper;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 paperCoordinate;
layout(location = 2) in vec3 local;
layout(location = 0) out vec4 outColor;

void main() {
    vec3 ray = rayTo(position);
    vec3 n = normalize(cross(dFdx(position), dFdy(position)));
    n = faceforward(n, ray, n);
    vec4 print = texture(paper, paperCoordinate);
    vec3 key = normalize(vec3(-0.5, 0.65, 0.55));

    vec3 light = mix(vec3(0.10, 0.05, 0.08), vec3(0.13, 0.16, 0.32), n.y * 0.5 + 0.5);
    light += vec3(0.85, 0.70, 0.66) * pow(max(dot(n, key), 0.0), 2.0);
    light += SUNLIGHT * 2.5 * max(dot(n, normalize(SUN + vec3(0.8, 0.1, 0.5))), 0.0);
    // The paper is thickest, and so darkest, in the body.
    float thinness = smoothstep(0.1, 1.2, length(local));
    light = light * (0.55 + 0.45 * thinness) + SUNLIGHT * 1.3 * thinness * max(-dot(n, SUN), 0.0) * (1.0 - 0.6 * print.a);
    vec3 color = print.rgb * light + print.a * print.rgb * clearSky(reflect(ray, n)) * 0.6;
    outColor = vec4(throughHaze(color, position), 1.0);
}
