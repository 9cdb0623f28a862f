//! The passes, and the order in which they run.

mod variables;

use crate::Function;

/// Simplifies the front end's output, once for each shader.
pub fn prepare_shader(mut function: Function) -> Function {
    variables::promote(&mut function);
    function
}

/// Readies a complete function for lowering.
pub fn optimise(mut function: Function) -> Function {
    variables::promote(&mut function);
    function
}
