//! Fetches operands and defines results, checking their types so that the IR is always well typed.

use cranepipe_ir::{Bool, Float, Int, Type, Value, Values};

use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::real::Real;
use crate::translator::{Data, Object, Operation, Translator};
use crate::types::TypeId;

/// What an operand's components must be.
#[derive(Clone, Copy)]
pub enum Class {
    Bool,
    Integer,
    Float,
    /// An integer or a float.
    Number,
    Any,
}

impl Class {
    pub fn admits(self, ty: Type) -> bool {
        match self {
            Self::Bool => ty == Type::Bool,
            Self::Integer => ty.is_integer(),
            Self::Float => ty.is_float(),
            Self::Number => ty != Type::Bool,
            Self::Any => true,
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Bool => "a Boolean scalar or vector",
            Self::Integer => "an integer scalar or vector",
            Self::Float => "a float scalar or vector",
            Self::Number => "a numeric scalar or vector",
            Self::Any => "a scalar or vector",
        }
    }
}

impl<'a> Translator<'a> {
    pub fn ty(&self, id: u32) -> Outcome<TypeId> {
        match self.object(id)? {
            Object::Type(ty) => Ok(ty),
            _ => Err(Problem::Expected(id, "a type")),
        }
    }

    pub fn data(&mut self, id: u32) -> Outcome<Data> {
        match self.object(id)? {
            Object::Data(data) => Ok(data),
            Object::Bulk(bulk) => {
                let values = self.bulk_scalars(bulk)?;
                self.new_data(bulk.ty, &values)
            }
            Object::Pointer(pointer) => self.flatten_pointer(id, pointer),
            Object::Type(_) => Err(Problem::Expected(id, "a value")),
        }
    }

    /// A value that must have type `ty`, decorations and signedness aside.
    pub fn data_like(&mut self, id: u32, ty: TypeId) -> Outcome<Data> {
        let data = self.data(id)?;
        require(
            self.types.same_shape(data.ty, ty),
            Problem::Expected(id, "of the type that it is used as"),
        )?;
        Ok(Data { ty, ..data })
    }

    pub fn scalars_of(&self, data: Data) -> &[Value] {
        &self.scalars[data.start as usize..][..self.types[data.ty].scalars as usize]
    }

    /// A copy of a value's scalars. Making it counts towards the limit on work.
    pub fn values(&mut self, data: Data) -> Outcome<Values> {
        self.spend(self.types[data.ty].scalars as usize)?;
        Ok(Values::from_slice(self.scalars_of(data)))
    }

    pub fn values_like(&mut self, id: u32, ty: TypeId) -> Outcome<Values> {
        let data = self.data_like(id, ty)?;
        self.values(data)
    }

    /// `values` must have the types of `ty`'s leaves.
    pub fn new_data(&mut self, ty: TypeId, values: &[Value]) -> Outcome<Data> {
        self.spend(values.len())?;
        let start = self.scalars.len() as u32;
        self.scalars.extend_from_slice(values);
        Ok(Data { ty, start })
    }

    pub fn zeros(&mut self, ty: TypeId) -> Outcome<Data> {
        let leaves = self.types.leaves(ty)?;
        let values: Values = leaves.iter().map(|&leaf| self.builder.constant(leaf, 0)).collect();
        self.new_data(ty, &values)
    }

    /// Makes plain numbers a value of type `ty`, if they fit it.
    pub fn numbers_as(&mut self, ty: TypeId, values: &[Value]) -> Outcome<Data> {
        let info = &self.types[ty];
        require(!info.opaque && info.scalars as usize == values.len(), Problem::ResultType)?;
        let mut types = values.iter().map(|&value| self.builder.type_of(value));
        let fits = match info.component {
            Some(component) => types.all(|ty| ty == component),
            None => types.eq(self.types.leaves(ty)?.iter().copied()),
        };
        require(fits, Problem::ResultType)?;
        self.new_data(ty, values)
    }

    pub fn define_numbers(&mut self, operation: Operation<'_>, values: &[Value]) -> Outcome {
        let data = self.numbers_as(operation.ty, values)?;
        self.define(operation.id, Object::Data(data))
    }

    /// The component type of an operation's result.
    pub fn result_component(&self, operation: Operation<'_>, class: Class) -> Outcome<Type> {
        let component = self.types[operation.ty].component;
        component.filter(|&ty| class.admits(ty)).ok_or(Problem::ResultType)
    }

    /// The components of a scalar, vector or matrix. There is at least one.
    pub fn components(&self, id: u32, class: Class) -> Outcome<Values> {
        match self.object(id)? {
            Object::Data(data)
                if self.types[data.ty].component.is_some_and(|ty| class.admits(ty)) =>
            {
                Ok(Values::from_slice(self.scalars_of(data)))
            }
            _ => Err(Problem::Expected(id, class.description())),
        }
    }

    pub fn vector<const N: usize>(&self, id: u32, class: Class) -> Outcome<[Value; N]> {
        let expected = if N == 1 { "a scalar" } else { "a vector of another length" };
        self.components(id, class)?[..].try_into().map_err(|_| Problem::Expected(id, expected))
    }

    pub fn scalar(&self, id: u32, class: Class) -> Outcome<Value> {
        Ok(self.vector::<1>(id, class)?[0])
    }

    pub fn integer(&self, id: u32) -> Outcome<Int<'a>> {
        Ok(Int(self.builder, self.scalar(id, Class::Integer)?))
    }

    /// An unsigned integer of any width, as an `I32`.
    pub fn word(&self, id: u32) -> Outcome<Int<'a>> {
        Ok(self.integer(id)?.resize(Type::I32))
    }

    pub fn literal(&self, id: u32) -> Outcome<u64> {
        let constant = self.builder.constant_of(self.scalar(id, Class::Integer)?);
        constant.ok_or(Problem::Expected(id, "a constant"))
    }

    /// The components of the first `N` operands, which must agree in number and type.
    pub fn alike<const N: usize>(&self, args: &[u32], class: Class) -> Outcome<[Values; N]> {
        let mut operands: [Values; N] = std::array::from_fn(|_| Values::new());
        for (index, id) in take::<N>(args)?.into_iter().enumerate() {
            operands[index] = self.components(id, class)?;
            if index > 0 {
                let first = &operands[0];
                let this = &operands[index];
                let agrees = first.len() == this.len()
                    && self.builder.type_of(first[0]) == self.builder.type_of(this[0]);
                require(agrees, Problem::Expected(id, "of the same type as the first operand"))?;
            }
        }
        Ok(operands)
    }

    /// Applies `compute` to each component of `N` operands that are alike.
    pub fn each<const N: usize>(
        &self,
        args: &[u32],
        class: Class,
        compute: &dyn Fn([Value; N]) -> Value,
    ) -> Outcome<Values> {
        let operands = self.alike::<N>(args, class)?;
        let components = (0..operands[0].len())
            .map(|index| std::array::from_fn(|operand| operands[operand][index]));
        Ok(components.map(compute).collect())
    }

    pub fn each_bool<const N: usize>(
        &self,
        args: &[u32],
        compute: impl Fn([Bool<'a>; N]) -> Value,
    ) -> Outcome<Values> {
        self.each(args, Class::Bool, &|values| {
            compute(values.map(|value| Bool(self.builder, value)))
        })
    }

    pub fn each_integer<const N: usize>(
        &self,
        args: &[u32],
        compute: impl Fn([Int<'a>; N]) -> Value,
    ) -> Outcome<Values> {
        self.each(args, Class::Integer, &|values| {
            compute(values.map(|value| Int(self.builder, value)))
        })
    }

    pub fn each_float<const N: usize>(
        &self,
        args: &[u32],
        compute: impl Fn([Float<'a>; N]) -> Value,
    ) -> Outcome<Values> {
        self.each(args, Class::Float, &|values| {
            compute(values.map(|value| Float(self.builder, value)))
        })
    }

    pub fn each_real<const N: usize>(
        &self,
        operation: Operation<'_>,
        compute: impl Fn([Real<'a>; N]) -> Real<'a>,
    ) -> Outcome<Values> {
        let real = self.real_maker(operation);
        self.each(operation.args, Class::Float, &|values| compute(values.map(real)).value())
    }
}
