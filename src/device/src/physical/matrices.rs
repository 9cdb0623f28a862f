//! The cooperative matrix products that the device offers.

use ash::vk::{self, ComponentTypeKHR as Component};

/// M, N and K. Programs tend to take the first that suits them, so the fastest comes first.
const FLOAT_SHAPES: &[[u32; 3]] = &[[16, 16, 16], [16, 8, 16], [16, 8, 8], [8, 8, 16], [8, 8, 8]];
const INTEGER_SHAPES: &[[u32; 3]] = &[[16, 16, 32], [16, 16, 16], [8, 8, 8]];

/// The type of both factors, that of the sum, whether the sum saturates, and the shapes.
const FAMILIES: [(Component, Component, bool, &[[u32; 3]]); 7] = [
    (Component::FLOAT16, Component::FLOAT32, false, FLOAT_SHAPES),
    (Component::FLOAT16, Component::FLOAT16, false, FLOAT_SHAPES),
    (Component::FLOAT32, Component::FLOAT32, false, FLOAT_SHAPES),
    (Component::SINT8, Component::SINT32, false, INTEGER_SHAPES),
    (Component::UINT8, Component::UINT32, false, INTEGER_SHAPES),
    (Component::SINT8, Component::SINT32, true, INTEGER_SHAPES),
    (Component::UINT8, Component::UINT32, true, INTEGER_SHAPES),
];

pub fn cooperative_matrices() -> Vec<vk::CooperativeMatrixPropertiesKHR<'static>> {
    let family = |(factor, sum, saturates, shapes): (_, _, bool, &'static [[u32; 3]])| {
        shapes.iter().map(move |&[m_size, n_size, k_size]| vk::CooperativeMatrixPropertiesKHR {
            m_size,
            n_size,
            k_size,
            a_type: factor,
            b_type: factor,
            c_type: sum,
            result_type: sum,
            saturating_accumulation: saturates.into(),
            scope: vk::ScopeKHR::SUBGROUP,
            ..Default::default()
        })
    };
    FAMILIES.into_iter().flat_map(family).collect()
}
