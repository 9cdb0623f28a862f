//! Builds the code through which a shader tells the host of a fault, or prints.

use std::sync::Arc;

use cranepipe_ir::{
    Alu, Bool, Builder, BuiltIn, Float, Int, Op, Shader, ShaderOp, Stage, Type, Typed, Value,
    Values,
};
use cranepipe_spirv::ShaderIdentity;
use rspirv::spirv::Op as SpirvOp;
use rustc_hash::FxHashMap;

use crate::site::{Fault, Purpose, Site, SiteName, register_shader};
use crate::{addresses, print, report};

pub struct Checker<'b> {
    pub builder: &'b Builder,
    pub identity: Arc<ShaderIdentity>,
    shader_number: u32,
    stage: Stage,
    by_subgroup: bool,
    /// An inlined function's copies share their sites.
    sites: FxHashMap<(u32, Fault), u32>,
}

impl<'b> Checker<'b> {
    pub fn new(builder: &'b Builder, identity: Arc<ShaderIdentity>, shader: &Shader) -> Self {
        let stage = shader.stage;
        let by_subgroup = shader.observes_subgroup;
        Self {
            builder,
            identity,
            shader_number: register_shader(),
            stage,
            by_subgroup,
            sites: FxHashMap::default(),
        }
    }

    fn new_site(&self, purpose: Purpose) -> u32 {
        Site {
            identity: self.identity.clone(),
            source: self.builder.source(),
            purpose,
            by_subgroup: self.by_subgroup,
        }
        .register(self.shader_number)
    }

    pub fn site(&mut self, fault: Fault) -> u32 {
        let key = (self.builder.source(), fault);
        if let Some(&site) = self.sites.get(&key) {
            return site;
        }
        let site = self.new_site(Purpose::Check(fault));
        self.sites.insert(key, site);
        site
    }

    fn read(&self, op: ShaderOp, ty: Type) -> Value {
        self.builder.emit_one(Op::Shader(op), &[], ty)
    }

    pub fn call_host(&self, function: *const (), args: &[Int<'b>]) -> Int<'b> {
        self.call(Op::CallHost { pure: false }, function, args)
    }

    /// Calls a function that only computes its result, and so may be moved.
    pub fn ask_host(&self, function: *const (), args: &[Int<'b>]) -> Int<'b> {
        self.call(Op::CallHost { pure: true }, function, args)
    }

    fn call(&self, op: Op, function: *const (), args: &[Int<'b>]) -> Int<'b> {
        let function =
            Int(self.builder, self.builder.host_address(function.expose_provenance() as u64));
        let args: Values = [function].iter().chain(args).map(|arg| arg.1).collect();
        Int(self.builder, self.builder.emit_one(op, &args, Type::I64))
    }

    /// The opcode of the SPIR-V instruction that an IR instruction came from.
    pub fn opcode_at(&self, source: u32) -> Option<SpirvOp> {
        SpirvOp::from_u32((*self.identity.module.words().get(source as usize)? as u16).into())
    }

    /// The [`SiteName`] of a fault of the current instruction.
    pub fn site_name(&mut self, fault: Fault) -> Int<'b> {
        let site = self.site(fault);
        self.with_shader_number(self.builder.u64(site.into()))
    }

    /// Completes a [`SiteName`].
    fn with_shader_number(&self, site: Int<'b>) -> Int<'b> {
        let bits = u64::from(self.shader_number) << SiteName::SHADER_SHIFT;
        site | Int(self.builder, self.builder.host_address(bits))
    }

    fn observer(&self) -> Int<'b> {
        Int(self.builder, self.read(ShaderOp::Observer, Type::I64))
    }

    /// A helper invocation's faults and prints have no effect that anyone could see.
    pub fn unless_helper(&self, condition: Bool<'b>, body: impl FnOnce()) {
        let builder = self.builder;
        builder.if_then(condition, || match self.stage {
            Stage::Fragment => {
                builder.if_then(!Bool(builder, self.read(ShaderOp::IsHelper, Type::Bool)), body)
            }
            _ => body(),
        });
    }

    fn invocation(&self) -> [Int<'b>; 3] {
        let builder = self.builder;
        let word =
            |built_in, axis| Int(builder, self.read(ShaderOp::BuiltIn(built_in, axis), Type::I32));
        let pixel = |axis| {
            Float(builder, self.read(ShaderOp::BuiltIn(BuiltIn::FragCoord, axis), Type::F32))
                .trunc_to_word()
        };
        match self.stage {
            Stage::Fragment => [pixel(0), pixel(1), builder.u32(0)],
            Stage::TessellationControl | Stage::TessellationEvaluation | Stage::Geometry => {
                [word(BuiltIn::PrimitiveId, 0), word(BuiltIn::InvocationId, 0), builder.u32(0)]
            }
            Stage::Vertex => {
                [word(BuiltIn::VertexIndex, 0), word(BuiltIn::InstanceIndex, 0), builder.u32(0)]
            }
            _ => [0, 1, 2].map(|axis| word(BuiltIn::GlobalInvocationId, axis)),
        }
    }

    /// Reports `fault`, with the words that it names, in the lanes where `condition` holds. It builds
    /// nothing if that kind is off.
    pub fn report(&mut self, condition: Bool<'b>, fault: Fault, words: &[Int<'b>]) {
        if fault.kind().is_on() && self.builder.constant_of(condition.1) != Some(0) {
            let site = self.builder.u32(self.site(fault));
            self.unless_helper(condition, || self.record(site, words));
        }
    }

    pub fn record(&self, site: Int<'b>, words: &[Int<'b>]) {
        let builder = self.builder;
        let lanes = builder.bool(true).count_lanes();
        let word = |index: usize| words.get(index).copied().unwrap_or(builder.u32(0));
        let [x, y, z] = self.invocation();
        let pairs = [[site, lanes], [x, y], [z, word(0)], [word(1), word(2)]];
        let mut args = pairs.map(|pair| pack(pair.map(Int::first))).to_vec();
        args[0] = self.with_shader_number(args[0]);
        args.push(self.observer());
        self.call_host(report::record as *const (), &args);
    }

    /// Runs `body` once for each value of `key`, on the lanes that hold it.
    pub fn for_each_value(&self, key: Int<'b>, body: impl FnOnce()) {
        let builder = self.builder;
        builder.repeat(|label| {
            builder.if_then(key.eq(key.first()), || {
                body();
                builder.break_to(label, &[]);
            });
        });
    }

    pub fn print(&self, template: &str, args: &[Value]) {
        let builder = self.builder;
        let site = builder.u64(self.new_site(Purpose::Print(template.into())).into());
        let print_lane = || {
            for &arg in args {
                let bits = match builder.type_of(arg) {
                    Type::Bool => Bool(builder, arg).select(builder.u64(1), 0),
                    ty if ty.is_float() => {
                        Float(builder, arg).convert::<Float<'_>>(Alu::FConvert, Type::F64).as_int()
                    }
                    _ => Int(builder, arg).resize(Type::I64),
                };
                self.call_host(
                    print::push as *const (),
                    &[bits.first(), builder.u64(print::type_code(builder.type_of(arg)))],
                );
            }
            self.call_host(
                print::finish as *const (),
                &[self.with_shader_number(site), self.observer()],
            );
        };
        self.unless_helper(builder.bool(true), || {
            self.for_each_value(builder.lane_index(), print_lane)
        });
    }

    /// Whether `bytes` from each lane's address lie within a live buffer. One look-up serves all the
    /// lanes that are in the first lane's buffer.
    pub fn is_in_a_buffer(&self, address: Int<'b>, bytes: u32) -> Bool<'b> {
        let builder = self.builder;
        let (label, _) = builder.begin_loop(&[], true);
        let first = address.first();
        let room = self
            .call_host(addresses::room_around as *const (), &[first, builder.u64(bytes.into())]);
        let before = room >> 32;
        let after = room & u32::MAX;
        let is_inside = room.ne(0) & (address - (first - before)).le(before + after - bytes);
        builder.if_then(is_inside | address.eq(first), || builder.break_to(label, &[is_inside.1]));
        Bool(builder, builder.end(&[]).first().copied().unwrap_or(is_inside.1))
    }
}

/// Two words as one `I64`.
pub fn pack([low, high]: [Int<'_>; 2]) -> Int<'_> {
    (high.resize(Type::I64) << 32) | low.resize(Type::I64)
}
