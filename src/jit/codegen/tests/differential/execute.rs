//! Runs a function on the interpreter or as machine code, over the same memory.

use std::sync::atomic::AtomicU32;

use cranepipe_abi::{SCRATCH_ALIGNMENT, Worker};
use cranepipe_codegen::{Target, Width, compile, guarded};
use cranepipe_ir::interpret::Machine;
use cranepipe_ir::{Function, passes};

use crate::widths::widths;

/// Generated code may read this many bytes past an element.
const SLACK: usize = 32;

/// A function's parameters are the addresses of `input` and `output`, the routine's, and `number`.
#[derive(Clone)]
pub struct Case {
    pub function: Function,
    pub routine: Option<Function>,
    pub lanes: u32,
    pub input: Vec<u8>,
    pub output: Vec<u8>,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// The interpreter, on the function as it was built.
    Plain,
    /// The interpreter, after `optimise`.
    Optimised,
    Compiled(Width),
}

// Otherwise an optimised build has several copies, each with its own address.
cranepipe_abi::shader_abi! {
    #[inline(never)]
    pub fn host_function(left: u64, right: u64) -> u64 {
        left.rotate_left(7) ^ right
    }
}

pub fn host_function_address() -> u64 {
    host_function as *const () as u64
}

/// Each width that this CPU has and that fits in a batch.
pub fn compiled_ways(lanes: u32) -> impl Iterator<Item = Way> {
    widths().filter(move |width| width.lanes() <= lanes).map(Way::Compiled)
}

impl Case {
    /// Gives the output.
    pub fn run(&self, way: Way) -> Result<Vec<u8>, String> {
        match way {
            Way::Plain => self.interpret(&self.function, self.routine.as_ref()),
            Way::Optimised => {
                let routine =
                    self.routine.as_ref().map(|routine| self.optimised(routine)).transpose()?;
                self.interpret(&self.optimised(&self.function)?, routine.as_ref())
            }
            Way::Compiled(width) => self.call(Target { width, lanes: self.lanes }),
        }
    }

    pub fn optimised(&self, function: &Function) -> Result<Function, String> {
        let function = Function { lane_count: Some(self.lanes), ..function.clone() };
        guarded(|| passes::optimise(function)).map_err(|error| error.to_string())
    }

    fn interpret(
        &self,
        function: &Function,
        routine: Option<&Function>,
    ) -> Result<Vec<u8>, String> {
        let mut input = self.input.clone();
        let mut output = self.output.clone();
        // Made-up addresses, far enough apart that no stray access reaches another's memory.
        let parameters = [1 << 40, 2 << 40, 3 << 40, self.number];
        let mut machine = Machine::new(self.lanes);
        machine.steps = 1 << 24;
        machine.map(parameters[0], &mut input).map(parameters[1], &mut output);
        machine.map_host_function(host_function_address(), |args| host_function(args[0], args[1]));
        if let Some(routine) = routine {
            machine.map_routine(parameters[2], routine);
        }
        machine.run(function, parameters).map_err(|fault| fault.to_string())?;
        drop(machine);
        Ok(output)
    }

    fn call(&self, target: Target) -> Result<Vec<u8>, String> {
        self.call_on(target, &[&self.input, &[0; SLACK][..]].concat())
    }

    /// `input` starts with a copy of the case's own.
    pub fn call_on(&self, target: Target, input: &[u8]) -> Result<Vec<u8>, String> {
        assert!(input.starts_with(&self.input));
        let compile = |function: &Function| {
            compile(function.clone(), target).map_err(|error| error.to_string())
        };
        let code = compile(&self.function)?;
        let routine = self.routine.as_ref().map(compile).transpose()?;
        let mut output = [&self.output, &[0; SLACK][..]].concat();
        // Not zeros, so that reading scratch before writing it shows.
        let mut scratch = vec![0xa5u8; code.scratch_bytes() + SCRATCH_ALIGNMENT];
        let cancel = AtomicU32::new(0);
        let worker = Worker {
            cancel: cancel.as_ptr() as u64,
            scratch: (scratch.as_mut_ptr() as u64).next_multiple_of(SCRATCH_ALIGNMENT as u64),
        };
        let routine_address = routine.as_ref().map_or(0, |routine| routine.address());
        let parameters =
            [input.as_ptr() as u64, output.as_mut_ptr() as u64, routine_address, self.number];
        // SAFETY: the interpreter has run the function within buffers of these sizes, the scratch is
        // large enough, and a test's thread is in the default floating-point mode.
        unsafe { code.call(&worker, parameters) };
        output.truncate(self.output.len());
        Ok(output)
    }
}
