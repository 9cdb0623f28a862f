//! The general form: a routine for each operation and pair of keys, compiled on first use and shared
//! by every pipeline in the process.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::Arc;

use cranepipe_abi::{Entry, Worker};
use cranepipe_codegen::{Error, LazyCode, Request, Target, host_width};
use cranepipe_host::sync::{Mutex, PerProcess};
use cranepipe_host::{fail_work, is_work_cancelled};
use cranepipe_ir::{
    Builder, Function, ImageInstruction, ImageOp, ImageOperands, Int, Op, Type, Value, Values,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::codec::{Words, bits_of};
use crate::descriptor::{Sampler, View, host_address};
use crate::{ImageKeys, operation};

/// What a call site asks of its routines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Signature {
    instruction: ImageInstruction,
    arguments: usize,
    results: usize,
}

/// The routines of one signature, by keys and lane count. Running code holds the bare addresses of
/// the family and of its routines, so they are never freed.
struct Family {
    signature: Signature,
    routines: Mutex<FxHashMap<(ImageKeys, u32), Arc<LazyCode>>>,
}

static FAMILIES: PerProcess<Mutex<FxHashMap<Signature, &'static Family>>> =
    PerProcess::new(Mutex::default);

/// The family's address, the two keys and the lane count.
type Query = [u64; 4];
const RECENT_ROUTINES: usize = 64;

thread_local! {
    /// Spares most look-ups the lock.
    static RECENT: [Cell<(Query, u64)>; RECENT_ROUTINES] = const { [const { Cell::new(([0; 4], 0)) }; RECENT_ROUTINES] };
}

/// Emits a look-up of the routine, which can be hoisted, and a call to it.
pub(crate) fn call<'b>(
    instruction: &ImageInstruction,
    operands: &ImageOperands,
    results: usize,
    view: View<'b>,
    sampler: Sampler<'b>,
) -> Words<'b> {
    let builder = view.address().0;
    let descriptors = 1 + usize::from(instruction.uses_sampler());
    let arguments = &operands.to_args()[descriptors..];
    let signature = Signature {
        // The view's format decides, whatever the shader declares.
        instruction: ImageInstruction { format: 0, ..*instruction },
        arguments: arguments.len(),
        results: results.min(4),
    };
    let new_family = || &*Box::leak(Box::new(Family { signature, routines: Mutex::default() }));
    let family: &Family = FAMILIES.lock().entry(signature).or_insert_with(new_family);

    let zero = builder.u64(0);
    let sampler_key = if instruction.uses_sampler() { sampler.key() } else { zero };
    let look_up = [
        host_address(builder, find_routine as *const ()),
        host_address(builder, family),
        view.key(),
        sampler_key,
        builder.batch_lanes().resize(Type::I64),
    ];
    let routine =
        builder.emit_one(Op::CallHost { pure: true }, &look_up.map(|arg| arg.1), Type::I64);

    let mut args =
        Values::from_slice(&[routine, view.address().1, sampler.address().1, zero.1, zero.1]);
    args.extend(arguments.iter().map(|&argument| bits_of(builder, argument).1));
    let pure = instruction.uses_sampler() || instruction.kind == ImageOp::Fetch;
    let words = builder.emit(Op::Call { pure }, &args, &[Type::I32; 4][..signature.results]);
    words.into_iter().map(|word| Int(builder, word)).collect()
}

cranepipe_abi::shader_abi! {
    /// A routine that cannot be compiled fails the work that needs it, which loses the device.
    fn find_routine(family: &'static Family, view: u64, sampler: u64, lanes: u64) -> u64 {
        let query = [std::ptr::from_ref(family) as u64, view, sampler, lanes];
        RECENT.with(|recent| {
            let slot = &recent[FxBuildHasher.hash_one(query) as usize % RECENT_ROUTINES];
            let (known_query, known_address) = slot.get();
            if known_query == query {
                return known_address;
            }
            // Cancelled work gets here again and again until it notices, and must not compile each time.
            if !is_work_cancelled() {
                let keys = ImageKeys { view: bytemuck::cast(view), sampler: bytemuck::cast(sampler) };
                match family.routine(keys, lanes as u32) {
                    Ok(address) => {
                        slot.set((query, address));
                        return address;
                    }
                    Err(error) => fail_work(format_args!("cannot compile an image operation: {error}")),
                }
            }
            do_nothing as Entry as usize as u64
        })
    }
}

impl Family {
    fn routine(&self, keys: ImageKeys, lanes: u32) -> Result<u64, Error> {
        let keys = keys.for_instruction(&self.signature.instruction);
        let routine = self.routines.lock().entry((keys, lanes)).or_default().clone();
        let target = Target { width: host_width(), lanes };
        Ok(routine.get(&Request::default(), target, || self.signature.build(keys))?.address())
    }
}

cranepipe_abi::shader_abi! {
    /// Stands in for a routine in work that has been cancelled. Its results are its arguments.
    fn do_nothing(_: *const Worker, _: *mut u32, _: u64, _: u64, _: u64, _: u64) {}
}

impl Signature {
    fn build(&self, keys: ImageKeys) -> Function {
        let instruction = &self.instruction;
        let format = cranepipe_format::Format::from_index(keys.view.format).map(|format| format.vk);
        let name = format!(
            "{:?} {:?} {:?}",
            instruction.kind,
            instruction.dimension,
            format.unwrap_or_default()
        );
        let builder = Builder::new_routine(&name);
        let view = builder.parameter(0);
        let sampler = builder.parameter(1);
        let mut args: Vec<Value> = vec![view.1];
        args.extend(instruction.uses_sampler().then_some(sampler.1));
        args.extend(
            (0..self.arguments)
                .map(|index| builder.emit_one(Op::Argument(index as u8), &[], Type::I32)),
        );
        let words = operation::emit(
            instruction,
            &instruction.operands(&args),
            keys,
            View::at(view),
            Sampler::at(sampler),
            false,
        );
        for index in 0..self.results {
            builder.emit(
                Op::Return(index as u8),
                &[words.get(index).unwrap_or(&builder.u32(0)).1],
                &[],
            );
        }
        drop(words);
        builder.finish()
    }
}
