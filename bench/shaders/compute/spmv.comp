#version 450
// Random access: a sparse matrix with rows of uneven length, times a vector.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer RowStarts { uint rowStarts[]; };
layout(binding = 1) readonly buffer Columns { uint columns[]; };
layout(binding = 2) readonly buffer Entries { float entries[]; };
layout(binding = 3) readonly buffer X { float x[]; };
layout(binding = 4) writeonly buffer Y { float y[]; };

void main() {
    uint row = gl_GlobalInvocationID.x;
    float sum = 0.0;
    for (uint i = rowStarts[row]; i < rowStarts[row + 1]; i++) {
        sum += entries[i] * x[columns[i]];
    }
    y[row] = sum;
}
