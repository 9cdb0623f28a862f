//! The text form of a function, for debugging and tests.

use std::fmt::{Display, Formatter, Result};

use crate::evaluate::to_f64;
use crate::{Block, Exit, Function, Instruction, Node, Op, Type, Value};

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Self::Bool => write!(out, "bool"),
            _ if self.is_float() => write!(out, "f{}", self.bits()),
            _ => write!(out, "i{}", self.bits()),
        }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        write!(out, "v{}", self.0)
    }
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let access = match self {
            Self::Alu(op) => return write!(out, "{op:?}"),
            Self::Math(op) => return write!(out, "{op:?}"),
            Self::Lane(op) => return write!(out, "Lane.{op:?}"),
            Self::Shader(op) => return write!(out, "{op:?}"),
            Self::Load(access) => {
                write!(out, "Load")?;
                access
            }
            Self::Store(access) => {
                write!(out, "Store")?;
                access
            }
            Self::Atomic(op, access) => {
                write!(out, "Atomic{op:?}")?;
                access
            }
            other => return write!(out, "{other:?}"),
        };
        write!(out, ".{}.{:?}.{:?}", access.bytes, access.bounds, access.sharing)
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let kind = if self.is_routine { "routine" } else { "function" };
        write!(out, "{kind} {:?}", self.name)?;
        if !self.private_arrays.is_empty() {
            write!(out, " private {:?}", self.private_arrays)?;
        }
        Printer { function: self, out }.block(&self.body, 0)?;
        writeln!(out)
    }
}

struct Printer<'a, 'f> {
    function: &'a Function,
    out: &'a mut Formatter<'f>,
}

impl Printer<'_, '_> {
    fn operand(&mut self, value: Value) -> Result {
        let ty = self.function.type_of(value);
        match self.function.constant(value) {
            None => write!(self.out, "{value}"),
            Some(bits) if ty == Type::Bool => write!(self.out, "{}", bits != 0),
            Some(bits) if ty == Type::F32 => write!(self.out, "{:?}", f32::from_bits(bits as u32)),
            Some(bits) if ty.is_float() => write!(self.out, "{:?}_{ty}", to_f64(ty, bits)),
            Some(bits @ ..4096) if ty == Type::I32 => write!(self.out, "{bits}"),
            Some(bits) if ty == Type::I32 => write!(self.out, "{bits:#x}"),
            Some(bits) => write!(self.out, "{bits:#x}_{ty}"),
        }
    }

    fn operands(&mut self, values: &[Value]) -> Result {
        for (index, &value) in values.iter().enumerate() {
            self.out.write_str(if index == 0 { " " } else { ", " })?;
            self.operand(value)?;
        }
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> Result {
        write!(self.out, "\n{:1$}", "", 2 * depth)
    }

    fn block(&mut self, block: &Block, depth: usize) -> Result {
        write!(self.out, " {{")?;
        for node in &block.nodes {
            self.new_line(depth + 1)?;
            self.node(node, depth + 1)?;
        }
        if !is_plain_end(&block.exit) {
            self.new_line(depth + 1)?;
            match block.exit {
                Exit::Yield(_) => write!(self.out, "yield")?,
                Exit::Break(label, _) => write!(self.out, "break L{}", label.0)?,
                Exit::Unreachable => write!(self.out, "unreachable")?,
            }
            self.operands(block.exit.values())?;
        }
        self.new_line(depth)?;
        write!(self.out, "}}")
    }

    fn node(&mut self, node: &Node, depth: usize) -> Result {
        let results = node.results();
        for (index, &result) in results.iter().enumerate() {
            let separator = if index + 1 == results.len() { " = " } else { ", " };
            write!(self.out, "{result}: {}{separator}", self.function.type_of(result))?;
        }
        match node {
            Node::Instruction(Instruction { op, args, .. }) => {
                write!(self.out, "{op}")?;
                self.operands(args)
            }
            Node::If { condition, then, otherwise, .. } => {
                write!(self.out, "if ")?;
                self.operand(*condition)?;
                self.block(then, depth)?;
                if otherwise.nodes.is_empty() && is_plain_end(&otherwise.exit) {
                    return Ok(());
                }
                write!(self.out, " else")?;
                self.block(otherwise, depth)
            }
            Node::Scope { label, body, .. } => {
                write!(self.out, "scope L{}", label.0)?;
                self.block(body, depth)
            }
            Node::Loop { label, parameters, initial, body, bounded, .. } => {
                let kind = if *bounded { "bounded loop" } else { "loop" };
                write!(self.out, "{kind} L{}", label.0)?;
                for (&parameter, &value) in parameters.iter().zip(initial) {
                    write!(self.out, " ({parameter}: {} = ", self.function.type_of(parameter))?;
                    self.operand(value)?;
                    write!(self.out, ")")?;
                }
                self.block(body, depth)
            }
            Node::Batches { count, index, body } => {
                write!(self.out, "batches {index} < {count}")?;
                self.block(body, depth)
            }
        }
    }
}

fn is_plain_end(exit: &Exit) -> bool {
    matches!(exit, Exit::Yield(values) if values.is_empty())
}
