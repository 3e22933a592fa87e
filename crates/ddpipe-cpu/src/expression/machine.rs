//! Interprets an expression a chunk at a time, so that each instruction is one vector loop and
//! what passes between them stays in the first-level cache.

use ddpipe_plugin::graph::{Binary, Unary};
use ddpipe_train::backend::{Expression, Instruction, MemberStep, View, uniform};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::runs::each_run;
use crate::lanes::{LANES, Lanes, floats, floats_mut};
use crate::memory::Scratch;

/// The vectors in a register.
pub const CHUNK: usize = 32;

pub struct Machine<'a> {
    pub expression: &'a Expression,
    reads: &'a [&'a [Lanes]],
    step: &'a MemberStep,
    registers: Scratch,
    /// How much of each constant's register is filled already.
    constants_filled: usize,
}

/// `len` vectors of one block, from vector `first`.
#[derive(Clone, Copy)]
struct Chunk<'a> {
    expression: &'a Expression,
    reads: &'a [&'a [Lanes]],
    block: usize,
    first: usize,
    len: usize,
}

impl<'a> Machine<'a> {
    pub fn new(expression: &'a Expression, reads: &'a [&'a [Lanes]], step: &'a MemberStep) -> Self {
        Self { expression, reads, step, registers: Scratch::new(expression.code.len() * CHUNK), constants_filled: 0 }
    }

    /// `replaced` is this chunk of the buffer being written, which the expression may read.
    pub fn evaluate<S: Simd>(
        &mut self,
        simd: S,
        block: usize,
        first: usize,
        len: usize,
        replaced: &[Lanes],
    ) -> &[Lanes] {
        let chunk = Chunk { expression: self.expression, reads: self.reads, block, first, len };
        fill_registers(simd, self, chunk, replaced);
        self.constants_filled = self.constants_filled.max(len);
        chunk.value(&self.registers, self.expression.code.len() - 1)
    }
}

#[simd]
fn fill_registers<S: Simd>(_: S, machine: &mut Machine, chunk: Chunk, replaced: &[Lanes]) {
    for (index, instruction) in chunk.expression.code.iter().enumerate() {
        let (earlier, register) = machine.registers.split_at_mut(index * CHUNK);
        let result = floats_mut(&mut register[..chunk.len]);
        let value = |index: usize| floats(chunk.value(earlier, index));
        match *instruction {
            Instruction::Literal(_) | Instruction::Scalar(_) if chunk.len <= machine.constants_filled => {}
            Instruction::Literal(number) => result.fill(number),
            Instruction::Scalar(slot) => result.fill(machine.step.scalars[slot]),
            Instruction::Read(read, _) if chunk.reads[read].is_empty() => result.copy_from_slice(floats(replaced)),
            Instruction::Read(..) if chunk.in_place(instruction).is_some() => {}
            Instruction::Read(read, ref view) if view.batched => {
                let source = floats(&chunk.reads[read][chunk.block * view.elements..]);
                chunk.each_position(
                    view,
                    result,
                    #[inline(always)]
                    |position, lane| source[position * LANES + lane],
                );
            }
            Instruction::Read(read, ref view) => {
                let source = floats(chunk.reads[read]);
                chunk.each_position(
                    view,
                    result,
                    #[inline(always)]
                    |position, _| source[position],
                );
            }
            Instruction::Position(ref view) => chunk.each_position(
                view,
                result,
                #[inline(always)]
                |position, _| position as f32,
            ),
            Instruction::Uniform(stream, ref view) => {
                let (key, per_example) = (machine.step.key, if view.batched { view.elements as u32 } else { 0 });
                let first_example = (chunk.block * LANES) as u32;
                chunk.each_position(
                    view,
                    result,
                    #[inline(always)]
                    |position, lane| {
                        uniform(
                            key,
                            stream,
                            (first_example + lane as u32).wrapping_mul(per_example).wrapping_add(position as u32),
                        )
                    },
                );
            }
            Instruction::Unary(op, x) => unary(op, value(x), result),
            Instruction::Binary(op, a, b) => binary(op, value(a), value(b), result),
            Instruction::Select(condition, a, b) => {
                for (result, ((&condition, &a), &b)) in
                    result.iter_mut().zip(value(condition).iter().zip(value(a)).zip(value(b)))
                {
                    *result = if condition == 0.0 { b } else { a };
                }
            }
        }
    }
}

impl<'a> Chunk<'a> {
    /// What a read gives, if it lies in its buffer just as it would in a register.
    #[inline(always)]
    fn in_place(&self, instruction: &Instruction) -> Option<&'a [Lanes]> {
        let (Instruction::Read(read, view), shape) = (instruction, &self.expression.shape) else {
            return None;
        };
        let lines_up = view.batched == shape.batched && view.offset == 0 && view.elements == shape.elements();
        self.reads[*read].get(self.block * view.elements + self.first..).filter(|_| lines_up)?.get(..self.len)
    }

    #[inline(always)]
    fn value(&self, registers: &'a [Lanes], index: usize) -> &'a [Lanes] {
        self.in_place(&self.expression.code[index]).unwrap_or(&registers[index * CHUNK..][..self.len])
    }

    /// Fills a register from each number's position in `view` and its example's lane.
    #[inline(always)]
    fn each_position(&self, view: &View, result: &mut [f32], value: impl Fn(usize, usize) -> f32) {
        let shape = &self.expression.shape;
        if shape.batched {
            for run in each_run(&shape.dims, view, self.first, self.len) {
                for (along, lanes) in result.as_chunks_mut::<LANES>().0[run.span].iter_mut().enumerate() {
                    let mut values = [0.0; LANES];
                    for (lane, slot) in values.iter_mut().enumerate() {
                        *slot = value(run.position + along * run.stride, lane);
                    }
                    *lanes = values;
                }
            }
        } else {
            let first = self.first * LANES;
            for run in each_run(&shape.dims, view, first, result.len().min(shape.elements() - first)) {
                match run.stride {
                    0 => result[run.span].fill(value(run.position, 0)),
                    _ => result[run.span]
                        .iter_mut()
                        .zip(run.position..)
                        .for_each(|(slot, position)| *slot = value(position, 0)),
                }
            }
        }
    }
}

#[inline(always)]
fn unary(op: Unary, x: &[f32], result: &mut [f32]) {
    macro_rules! each {
        ($function:expr) => {
            for (result, &x) in result.iter_mut().zip(x) {
                *result = $function(x);
            }
        };
    }
    match op {
        Unary::Negate => each!(|x: f32| -x),
        Unary::Abs => each!(f32::abs),
        Unary::Sign => each!(|x: f32| if x == 0.0 { 0.0 } else { 1f32.copysign(x) }),
        Unary::Sqrt => each!(f32::sqrt),
        Unary::Exp => each!(f32::exp),
        Unary::Log => each!(f32::ln),
        Unary::Relu => each!(|x: f32| if x < 0.0 { 0.0 } else { x }),
        Unary::Tanh => each!(f32::tanh),
        Unary::Sigmoid => each!(|x: f32| (1.0 + (-x).exp()).recip()),
    }
}

#[inline(always)]
fn binary(op: Binary, a: &[f32], b: &[f32], result: &mut [f32]) {
    macro_rules! each {
        ($function:expr) => {
            for (result, (&a, &b)) in result.iter_mut().zip(a.iter().zip(b)) {
                *result = $function(a, b);
            }
        };
    }
    match op {
        Binary::Add => each!(|a, b| a + b),
        Binary::Subtract => each!(|a, b| a - b),
        Binary::Multiply => each!(|a, b| a * b),
        Binary::Divide => each!(|a, b| a / b),
        Binary::Maximum => each!(f32::max),
        Binary::Less => each!(|a, b| f32::from(a < b)),
        Binary::Equal => each!(|a, b| f32::from(a == b)),
    }
}
