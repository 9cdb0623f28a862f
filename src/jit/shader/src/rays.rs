//! Joins a shader's ray queries to the traversal, which is compiled once and shared by every pipeline.

use std::mem::offset_of;

use cranepipe_abi::{AddressBook, TABLE_ENTRIES, TableEntry, Worker};
use cranepipe_codegen::{Code, Error, LazyCode, Request, Target, Width, host_width};
use cranepipe_host::fail_work;
use cranepipe_host::sync::PerProcess;
use cranepipe_ir::ray::slot;
use cranepipe_ir::{Function, Int, LaneOp, MOST_LANES, Memory, Op, Sharing, Type, Typed, Values};

use crate::sealed::Sealed;

/// The traversal for batches of this many lanes. Its code is never freed.
pub fn traversal(batch_lanes: u32) -> Result<&'static Code, Error> {
    type ByLanes = [LazyCode; MOST_LANES.ilog2() as usize + 1];
    static FOR_BATCHES: PerProcess<ByLanes> = PerProcess::new(Default::default);
    static FOR_STRAGGLERS: PerProcess<ByLanes> = PerProcess::new(Default::default);
    let index = batch_lanes.ilog2() as usize;
    // One ray fills 128 bits, but only wider code can prefetch.
    let narrow = host_width().min(Width::Bits256);
    let for_stragglers = compile(&FOR_STRAGGLERS[index], narrow, || {
        cranepipe_traversal::build_for_stragglers(batch_lanes, unseal)
    })?;
    let width = host_width();
    compile(&FOR_BATCHES[index], width, || {
        cranepipe_traversal::build(batch_lanes, width.lanes(), unseal, for_stragglers.address())
    })
}

fn compile(
    code: &LazyCode,
    width: Width,
    build: impl FnOnce() -> Function,
) -> Result<&Code, Error> {
    let code = code.get(&Request::default(), Target { width, lanes: width.lanes() }, build)?;
    // The scratch is the caller's.
    assert_eq!(code.scratch_bytes(), 0);
    Ok(code)
}

fn unseal<'b>(book: Int<'b>, descriptor: [Int<'b>; 4]) -> (Int<'b>, Int<'b>) {
    let table = Memory::trusted(book, Sharing::Constant).load_u64(offset_of!(AddressBook, table));
    let bytes = book.0.u32(TABLE_ENTRIES * size_of::<TableEntry>() as u32);
    let table = Memory::checked(table, table.ne(0).select(bytes, 0), Sharing::Constant);
    Sealed::new(table, descriptor).buffer()
}

cranepipe_abi::shader_abi! {
    fn find_traversal(batch_lanes: u64) -> u64 {
        let code = traversal(batch_lanes as u32).inspect_err(|error| {
            fail_work(format_args!("cannot compile the traversal of rays: {error}"));
        });
        code.map_or(do_nothing as *const () as u64, Code::address)
    }
}

cranepipe_abi::shader_abi! {
    fn do_nothing(_: *const Worker, _: *mut u32, _: u64, _: u64, _: u64, _: u64) {}
}

pub(crate) fn traverse<'b>(book: Int<'b>, queries: Int<'b>) {
    let builder = book.0;
    let find = builder.host_address((find_traversal as *const ()).expose_provenance() as u64);
    let lanes = builder.batch_lanes().resize(Type::I64);
    let routine = builder.emit_one(Op::CallHost { pure: true }, &[find, lanes.1], Type::I64);
    let wanted: Int<'b> = builder.bool(true).across_lanes(LaneOp::Ballot, Type::I64);
    let no_flags = builder.u64(0);
    builder.emit(
        Op::Call { pure: false },
        &[routine, queries.1, wanted.1, book.1, no_flags.1],
        &[],
    );
}

/// Asks the host about each distinct address.
pub(crate) fn find_structure<'b>(book: Int<'b>, address: Int<'b>) -> Values {
    let builder = book.0;
    let find = Memory::trusted(book, Sharing::Constant).load_u64(offset_of!(AddressBook, find));
    let (label, _) = builder.begin_loop(&[], true);
    let first = address.first();
    let size =
        builder.emit_one(Op::CallHost { pure: false }, &[find.1, book.1, first.1], Type::I64);
    let size = Int(builder, size).resize(Type::I32);
    builder.if_then(address.eq(first), || builder.break_to(label, &[size.1]));
    builder.end(&[])
}

pub(crate) fn read_slot(address: Int<'_>, quad: u8) -> Values {
    let builder = address.0;
    let address = address.ne(0).select(address, cranepipe_traversal::nowhere(builder));
    let memory = Memory::active_lanes(address, Sharing::Constant);
    memory.load(u32::from(quad) * slot::QUAD_BYTES, Type::I32, 4)
}
