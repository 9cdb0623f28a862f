//! Selects AVX2 and AVX-512 instructions for Cranelift IR with wide vectors.
//!
//! It takes the IR that [`cranepipe_simd`] describes, and knows nothing of shaders. In order:
//!
//! 1. `order` lists the blocks, and `import` reads their instructions into a `graph`.
//! 2. `analyse` finds the nodes that are needed, and those that are masks.
//! 3. `select` chooses `machine` instructions, on as many virtual registers as it likes.
//! 4. regalloc2 gives those real registers or places on the stack. With AVX2, `vectors` first does so
//!    for the vectors.
//! 5. `emit` lays out the function, and `encode` has iced-x86 write each instruction's bytes.

#![deny(unsafe_code)]

mod analyse;
mod emit;
mod encode;
mod fma;
mod graph;
mod import;
mod machine;
mod order;
mod select;
mod table;
mod vectors;

use std::fmt::Write;

use cranelift_codegen::ir;
use cranepipe_simd::Width;
use iced_x86::{Decoder, DecoderOptions, FastFormatter};
use regalloc2::{Algorithm, RegallocOptions};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the wide code generator has no instruction for `{0}`")]
    Unsupported(String),
    #[error("register allocation failed: {0:?}")]
    Allocation(regalloc2::RegAllocError),
    #[error("cannot encode {0:?}: {1}")]
    Encoding(iced_x86::Code, String),
}

/// How much time the code is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// It may run only once.
    Quick,
    /// It is known to be hot.
    Thorough,
}

/// Of machine instructions. Even hot code is not worth the backtracking allocator's time beyond this.
const LARGEST_THOROUGH: usize = 200_000;

/// Constants and then code, which run at any address that is a multiple of 64.
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Where the code starts.
    pub entry: usize,
    /// How much of the worker's scratch the code needs.
    pub scratch_bytes: usize,
    pub table_uses: Vec<TableUse>,
}

/// Eight bytes of the code that are to hold the address of one of the function's tables.
pub struct TableUse {
    pub offset: u32,
    pub table: u32,
}

impl MachineCode {
    /// One instruction to a line, after its offset.
    pub fn listing(&self) -> String {
        let mut text = String::new();
        let mut formatter = FastFormatter::new();
        formatter.options_mut().set_space_after_operand_separator(true);
        formatter.options_mut().set_use_hex_prefix(true);
        formatter.options_mut().set_uppercase_hex(false);
        let code = &self.bytes[self.entry..];
        for instruction in
            Decoder::with_ip(encode::BITNESS, code, self.entry as u64, DecoderOptions::NONE)
        {
            let _ = write!(text, "{:6x}  ", instruction.ip());
            formatter.format(&instruction, &mut text);
            text.push('\n');
        }
        text
    }
}

/// Has iced-x86 build now the tables that it would build at first use.
pub fn build_tables(for_listings_too: bool) {
    let _ = iced_x86::Encoder::new(encode::BITNESS);
    if for_listings_too {
        let _ = Decoder::new(encode::BITNESS, &[], DecoderOptions::NONE);
        let _ = FastFormatter::new();
    }
}

/// `width` is 256 or 512 bits, and is the size of every vector in `function`.
///
/// `scratch_bytes` is how much of the worker's scratch it uses itself. A huge function's spills go
/// after that, since no stack is sure to hold them.
pub fn generate(
    function: &ir::Function,
    width: Width,
    scratch_bytes: usize,
    effort: Effort,
) -> Result<MachineCode, Error> {
    let mut graph = import::import(function, width)?;
    analyse::count_uses(&mut graph);
    if graph.has_avx512() {
        analyse::find_masks(&mut graph);
    }
    let mut program = select::select(graph);

    let is_hasty = match effort {
        Effort::Quick => program.is_huge(),
        Effort::Thorough => program.instructions.len() > LARGEST_THOROUGH,
    };
    if width == Width::Bits256 && !is_hasty {
        program = vectors::assign(program);
    }
    let options = RegallocOptions {
        algorithm: if is_hasty { Algorithm::Fastalloc } else { Algorithm::Ion },
        validate_ssa: cfg!(debug_assertions),
        verbose_log: false,
    };
    let output = regalloc2::run(&program, &program.environment(), &options);
    emit::emit(&program, &output.map_err(Error::Allocation)?, scratch_bytes)
}
