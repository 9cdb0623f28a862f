// A 3x3 convolution with channels packed in fours, as inference engines write it. Each invocation makes
// two by two pixels of four channels. The includer defines `real4` and `real4x4`.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer Image { real4 image[]; };
layout(binding = 1) readonly buffer Weights { real4 weights[]; };
layout(binding = 2) writeonly buffer Result { vec4 result[]; };
layout(push_constant) uniform Shape { int side, packs; };

void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID) * ivec3(2, 2, 1);
    int padded = side + 2;
    real4 sums[4] = real4[](real4(0), real4(0), real4(0), real4(0));
    int weight = at.z * packs * 36;
    for (int pack = 0; pack < packs; pack++) {
        for (int y = 0; y < 3; y++) {
            for (int x = 0; x < 3; x++, weight += 4) {
                real4x4 tap = real4x4(weights[weight], weights[weight + 1], weights[weight + 2], weights[weight + 3]);
                int corner = (pack * padded + at.y + y) * padded + at.x + x;
                sums[0] += tap * image[corner];
                sums[1] += tap * image[corner + 1];
                sums[2] += tap * image[corner + padded];
                sums[3] += tap * image[corner + padded + 1];
            }
        }
    }
    for (int pixel = 0; pixel < 4; pixel++) {
        result[(at.z * side + at.y + pixel / 2) * side + at.x + pixel % 2] = vec4(sums[pixel]);
    }
}
