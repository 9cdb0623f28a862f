#version 450
#extension GL_EXT_spirv_intrinsics : require
// A product of matrices of signed bytes, four to a word. Each invocation makes four rows of one column.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Left { int left[]; };
layout(binding = 1) readonly buffer Right { int right[]; };
layout(binding = 2) writeonly buffer Product { int product[]; };
layout(push_constant) uniform Shape { uint side, words; };

// OpSDot, which older compilers have no function for. Format 0 is four packed bytes.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packedDot(int a, int b, spirv_literal int format);

void main() {
    uint column = gl_GlobalInvocationID.x, row = 4 * gl_GlobalInvocationID.y;
    ivec4 sums = ivec4(0);
    for (uint word = 0; word < words; word++) {
        int bytes = right[word * side + column];
        for (uint i = 0; i < 4; i++) {
            sums[i] += packedDot(left[(row + i) * words + word], bytes, 0);
        }
    }
    for (uint i = 0; i < 4; i++) {
        product[(row + i) * side + column] = sums[i];
    }
}
