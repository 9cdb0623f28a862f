//! Products of vectors and matrices, transposes, determinants and inverses.

use cranepipe_ir::{Typed, Values};
use rspirv::spirv::Op;
use smallvec::SmallVec;

use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::real::{Real, Reals, dot, values};
use crate::translator::{Object, Operation, Translator};
use crate::types::Kind;

/// A matrix by columns. A scalar or a vector is one column.
pub struct Matrix<'b> {
    rows: usize,
    elements: Vec<Real<'b>>,
}

impl<'b> Matrix<'b> {
    fn columns(&self) -> usize {
        self.elements.len() / self.rows
    }

    fn at(&self, row: usize, column: usize) -> Real<'b> {
        self.elements[column * self.rows + row]
    }

    fn transposed(&self) -> Self {
        let rows = (0..self.rows)
            .flat_map(|row| (0..self.columns()).map(move |column| self.at(row, column)));
        Self { rows: self.columns(), elements: rows.collect() }
    }

    fn times(&self, right: &Self) -> Outcome<Values> {
        let inner = self.columns();
        require(
            inner == right.rows,
            Problem::Invalid("multiplies operands whose sizes do not match"),
        )?;
        let rows = self.transposed().elements;
        let columns = right.elements.chunks(inner);
        Ok(values(columns.flat_map(|column| rows.chunks(inner).map(move |row| dot(row, column)))))
    }

    /// The determinant of the rows and columns that are listed, expanded along the first column.
    fn minor(&self, rows: &[usize], columns: &[usize]) -> Real<'b> {
        if let ([row], [column]) = (rows, columns) {
            return self.at(*row, *column);
        }
        let term = |index: usize| {
            self.at(rows[index], columns[0]) * self.minor(&without(rows, index), &columns[1..])
        };
        // The sums are never fused, so that equal rows or columns can cancel exactly.
        let mut sum = term(0);
        for index in 1..rows.len() {
            let next = term(index).float;
            sum = sum.with(if index % 2 == 1 { sum.float - next } else { sum.float + next });
        }
        sum
    }

    fn square_indices(&self) -> Outcome<&'static [usize]> {
        require(
            self.rows == self.columns() && self.rows > 1,
            Problem::Invalid("needs a square matrix"),
        )?;
        Ok(&[0, 1, 2, 3][..self.rows])
    }

    pub fn determinant(&self) -> Outcome<Values> {
        let all = self.square_indices()?;
        Ok(values([self.minor(all, all)]))
    }

    pub fn inverse(&self) -> Outcome<Values> {
        let all = self.square_indices()?;
        let cofactor = |row: usize, column: usize| {
            let minor = self.minor(&without(all, row), &without(all, column));
            if (row + column) % 2 == 1 { -minor } else { minor }
        };
        // The inverse is the transposed matrix of cofactors, divided by the determinant.
        let adjugate: Vec<Real<'b>> = all
            .iter()
            .flat_map(|&column| all.iter().map(move |&row| cofactor(column, row)))
            .collect();
        let first_cofactors: Reals<'b> = adjugate.iter().copied().step_by(self.rows).collect();
        let determinant = dot(&self.elements[..self.rows], &first_cofactors);
        let scale = determinant.with(1.0) / determinant;
        Ok(values(adjugate.into_iter().map(|element| element * scale)))
    }
}

fn without(indices: &[usize], position: usize) -> SmallVec<[usize; 4]> {
    let mut rest = SmallVec::from_slice(indices);
    rest.remove(position);
    rest
}

impl<'a> Translator<'a> {
    pub fn matrix(&self, operation: Operation<'_>, id: u32) -> Outcome<Matrix<'a>> {
        let components = self.components(id, Class::Float)?;
        let columns = match self.object(id)? {
            Object::Data(data) if let Kind::Matrix(_, columns) = self.types[data.ty].kind => {
                columns as usize
            }
            _ => 1,
        };
        Ok(Matrix {
            rows: components.len() / columns,
            elements: components.into_iter().map(self.real_maker(operation)).collect(),
        })
    }

    pub fn matrix_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let op = operation.op;
        if op == Op::Transpose {
            let matrix = self.matrix(operation, take::<1>(operation.args)?[0])?;
            return Ok(Some(values(matrix.transposed().elements)));
        }
        if !(Op::VectorTimesScalar..=Op::Dot).contains(&op) {
            return Ok(None);
        }
        let [first, second] = take(operation.args)?;
        let left = self.matrix(operation, first)?;
        let right = self.matrix(operation, second)?;
        let same_width = left.elements[0].float.ty() == right.elements[0].float.ty();
        require(same_width, Problem::Expected(second, "of the first operand's component type"))?;
        match (op, &right.elements[..]) {
            (Op::VectorTimesScalar | Op::MatrixTimesScalar, &[scale]) => {
                Ok(values(left.elements.iter().map(|&element| element * scale)))
            }
            (Op::VectorTimesScalar | Op::MatrixTimesScalar, _) => {
                Err(Problem::Expected(second, "a scalar"))
            }
            (Op::VectorTimesMatrix | Op::Dot, _) => left.transposed().times(&right),
            (Op::OuterProduct, _) => left.times(&right.transposed()),
            _ => left.times(&right),
        }
        .map(Some)
    }
}
