#version 450
// Matrix products and the geometric functions, each scored by whether it is right.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };

uint bit = 1, score = 0;
void expect(bool holds) { score |= holds ? bit : 0; bit <<= 1; }
bool near(vec4 a, vec4 b) { return all(lessThan(abs(a - b), vec4(1e-4))); }

void main() {
    float x = float(words[gl_LocalInvocationIndex]);
    mat2x3 tall = mat2x3(1, 2, 3, 4, 5, x);
    expect(tall * vec2(2, 1) == vec3(6, 9, 6 + x));
    expect(vec3(1, 0, 2) * tall == vec2(7, 4 + 2 * x));
    expect(transpose(tall) * tall == mat2(14, 14 + 3 * x, 14 + 3 * x, 41 + x * x));
    expect(outerProduct(vec3(1, 2, x), vec2(3, 4)) * 2.0 == mat2x3(6, 12, 6 * x, 8, 16, 8 * x));
    mat4 square = mat4(2, 0, 0, 1, 0, 1, x, 0, 0, 0, 4, 0, 1, 0, 0, 1);
    expect(determinant(square) == 4.0 && determinant(mat3(square)) == 8.0);
    expect(near(inverse(square) * (square * vec4(1, 2, 3, 4)), vec4(1, 2, 3, 4)));
    expect(inverse(mat2(1, 0, x, 2)) == mat2(1, 0, -x / 2, 0.5));
    expect(cross(vec3(1, 2, x), vec3(4, 5, 6)) == vec3(12 - 5 * x, 4 * x - 6, -3));
    expect(length(vec2(3, 4) * x) == 5 * x && distance(vec2(x, 1), vec2(x + 5, 13)) == 13.0);
    expect(near(normalize(vec4(x + 1)), vec4(0.5)));
    expect(reflect(vec2(x, -1), vec2(0, 1)) == vec2(x, 1));
    expect(faceforward(vec2(1, x), vec2(1, 0), vec2(1, x)) == -vec2(1, x));
    expect(near(refract(vec4(0.8, -0.6, 0, 0), vec4(0, 1, 0, 0), 0.75 + x * 1e-9), vec4(0.6, -0.8, 0, 0)));
    expect(mix(x, 100.0, 0.25) == 0.75 * x + 25 && smoothstep(x, x + 4, x + 1) == 0.15625);
    float whole;
    expect(modf(-x - 0.25, whole) == -0.25 && whole == -x);
    expect(packUnorm4x8(vec4(x / 255, -1, 2, 0.2)) == (0x33ff0000 | uint(x)));
    expect(packSnorm2x16(vec2(-2 - x, 1)) == 0x7fff8001 && unpackSnorm4x8(0x7f80 | uint(x) << 24).xy == vec2(-1, 1));
    expect(unpackHalf2x16(packHalf2x16(vec2(x, -0.5))) == vec2(x, -0.5));
    expect(unpackDouble2x32(packDouble2x32(uvec2(x, 1 << 30)) * 2.0) == uvec2(x, 0x40100000));
    words[gl_LocalInvocationIndex] = score;
}
