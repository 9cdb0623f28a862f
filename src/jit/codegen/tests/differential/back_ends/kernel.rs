//! Builds and runs a function that reads one array of words and writes another.

use cranelift_codegen::ir::{
    self, AbiParam, Endianness, InstBuilder, MemFlagsData, Signature, Type, Value, types,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranepipe_abi::{SCRATCH_ALIGNMENT, Worker};
use cranepipe_codegen::{Code, Target, Width, compile_lowered};
use cranepipe_simd::Intrinsic;
use fastrand::Rng;

pub use crate::widths::widths;

pub const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

/// A word that is often special as an integer, a float, a half or the top of a double.
pub fn edgy_word(random: &mut Rng) -> u32 {
    const EDGES: [u32; 20] = [
        0,
        1,
        0x8000_0000,
        0x7fff_ffff,
        u32::MAX,
        0x7f80_0000,
        0xff80_0000,
        0x7fc0_0000,
        0x4f00_0000,
        0xcf00_0000,
        0x3f00_0000,
        0x4020_0000,
        0x477f_f000,
        0x3300_0000,
        0x387f_e000,
        0x8000_8000,
        0x7c00,
        0x01ff_ffff,
        0x41e0_0000,
        0xc1e0_0000,
    ];
    match random.u8(..5) {
        0 => EDGES[random.usize(..EDGES.len())],
        1 => (random.f32() * 200.0 - 100.0).to_bits(),
        2 => random.u32(..) >> random.u32(..32),
        3 => random.u32(0x3200_0000..0x4800_0000) & !0xfff,
        _ => random.u32(..),
    }
}

/// Where an operand comes from, which decides the form of the instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Memory,
    Register,
    Constant,
}

impl Form {
    pub fn random(random: &mut Rng) -> Self {
        [Self::Memory, Self::Register, Self::Constant][random.usize(..3)]
    }
}

pub struct Kernel<'a> {
    pub builder: FunctionBuilder<'a>,
    pub width: Width,
    pub input: Value,
    pub output: Value,
    inputs: Vec<u32>,
    output_words: usize,
}

struct Compiled {
    code: Code,
    inputs: Vec<u32>,
    output_words: usize,
}

fn compile(width: Width, write: impl FnOnce(&mut Kernel<'_>)) -> Compiled {
    let mut signature = Signature::new(CallConv::SystemV);
    signature.params = vec![AbiParam::new(types::I64); 6];
    let mut function = ir::Function::with_name_signature(Default::default(), signature);
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let [input, output] = [2, 3].map(|index| builder.block_params(entry)[index]);
    let mut kernel = Kernel { builder, width, input, output, inputs: Vec::new(), output_words: 0 };
    write(&mut kernel);
    kernel.builder.ins().return_(&[]);
    let Kernel { inputs, output_words, .. } = kernel;
    let code = compile_lowered("test", function, 0, Target { width, lanes: width.lanes() });
    Compiled {
        code: code.unwrap_or_else(|error| panic!("{width:?}: {error}")),
        inputs,
        output_words,
    }
}

/// Gives what the function wrote.
pub fn run(width: Width, write: impl FnOnce(&mut Kernel<'_>)) -> Vec<u32> {
    let Compiled { code, mut inputs, output_words } = compile(width, write);
    let mut outputs = vec![0; output_words];
    let mut scratch = vec![0u8; code.scratch_bytes() + SCRATCH_ALIGNMENT];
    let scratch = (scratch.as_mut_ptr() as u64).next_multiple_of(SCRATCH_ALIGNMENT as u64);
    let parameters = [inputs.as_mut_ptr() as u64, outputs.as_mut_ptr() as u64, 0, 0];
    // SAFETY: a kernel touches only the words that it has set aside in these two arrays.
    unsafe { code.call(&Worker { cancel: 0, scratch }, parameters) };
    outputs
}

impl Kernel<'_> {
    /// Adds words to the input, and gives their offset in bytes.
    pub fn place(&mut self, words: &[u32]) -> i32 {
        self.inputs.extend(words);
        (self.inputs.len() - words.len()) as i32 * 4
    }

    /// Sets aside zeroed words of the output, and gives their offset in bytes.
    pub fn reserve(&mut self, words: usize) -> i32 {
        self.output_words += words;
        (self.output_words - words) as i32 * 4
    }

    pub fn operand(&mut self, ty: Type, words: &[u32], form: Form) -> Value {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        if form == Form::Constant && ty.is_vector() {
            let constant = self.builder.func.dfg.constants.insert(bytes.into());
            return self.builder.ins().vconst(ty, constant);
        }
        if form == Form::Constant {
            let value = words.iter().rev().fold(0, |value, &word| value << 32 | i64::from(word));
            return self.builder.ins().iconst(ty, value);
        }
        let offset = self.place(words);
        let value = self.builder.ins().load(ty, MEMORY, self.input, offset);
        if form == Form::Register {
            // The load cannot move past this.
            let zero = self.builder.ins().iconst(types::I32, 0);
            self.builder.ins().store(MEMORY, zero, self.input, offset);
        }
        value
    }

    pub fn give(&mut self, value: Value) {
        let offset = self.reserve(self.builder.func.dfg.value_type(value).bytes() as usize / 4);
        self.builder.ins().store(MEMORY, value, self.output, offset);
    }

    pub fn cast(&mut self, value: Value, ty: Type) -> Value {
        self.builder.ins().bitcast(
            ty,
            MemFlagsData::new().with_endianness(Endianness::Little),
            value,
        )
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        if self.width == Width::Bits128 {
            return intrinsic.spell_out(&mut self.builder, args);
        }
        let name = self.builder.func.declare_imported_user_function(intrinsic.external_name());
        let signature = self.builder.import_signature(intrinsic.signature(self.width));
        let name = ir::ExternalName::User(name);
        let callee = self.builder.import_function(ir::ExtFuncData {
            name,
            signature,
            colocated: true,
            patchable: false,
        });
        let call = self.builder.ins().call(callee, args);
        self.builder.inst_results(call).first().copied()
    }
}

pub fn doubles(words: &[u32]) -> Vec<f64> {
    words
        .chunks(2)
        .map(|pair| f64::from_bits(u64::from(pair[1]) << 32 | u64::from(pair[0])))
        .collect()
}

pub fn double_words(doubles: impl Iterator<Item = f64>) -> Vec<u32> {
    doubles.flat_map(|double| [0, 32].map(|shift| (double.to_bits() >> shift) as u32)).collect()
}

pub fn mask(is_on: bool) -> u32 {
    u32::from(is_on).wrapping_neg()
}

/// Makes all NaNs of a float type alike.
pub fn without_payloads(ty: Type, words: &[u32]) -> Vec<u32> {
    match ty.lane_type() {
        types::F32 => {
            words.iter().map(|&word| word | mask(f32::from_bits(word).is_nan())).collect()
        }
        types::F64 => double_words(
            doubles(words)
                .into_iter()
                .map(|double| if double.is_nan() { f64::NAN } else { double }),
        ),
        _ => words.to_vec(),
    }
}
