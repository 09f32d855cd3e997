//! Checks the arguments of a collective, and hands their memory to the runtime.
#![allow(unsafe_code)]

use std::slice;

use kanga::bindings::{
    Kind,
    runtime::{
        Call, Communicator, ElementType, Error, Operation, Operator, Purpose, RawBuffers,
        VaryingBuffers,
    },
};
use pyo3::prelude::*;

use crate::{
    array::{Array, Claim},
    guard::PreparedCall,
};

/// The arguments of a call beside its buffers, as Python gave them.
pub struct Arguments<'a> {
    pub kind: Kind,
    pub op: &'a str,
    pub root: i64,
    pub pairs: &'a [[i64; 2]],
}

impl Arguments<'_> {
    pub fn of(kind: Kind) -> Arguments<'static> {
        Arguments {
            kind,
            op: "sum",
            root: 0,
            pairs: &[],
        }
    }
}

/// A call in which every block has the same length.
pub struct FixedCall {
    kind: Kind,
    root: usize,
    pairs: Vec<(usize, usize)>,
    operation: Operation,
    /// The claim comes before the arrays, so that it ends before their memory can be freed.
    _claim: Claim,
    /// A call in place has only an output.
    input: Option<Array>,
    output: Array,
}

impl FixedCall {
    pub fn new(
        arguments: Arguments,
        purpose: Purpose,
        position: usize,
        input: &Bound<PyAny>,
        output: Option<&Bound<PyAny>>,
    ) -> Result<FixedCall, String> {
        let kind = arguments.kind;
        let root = natural("root", arguments.root)?;
        let mut pairs = vec![];
        for &[sender, receiver] in arguments.pairs {
            pairs.push((natural("sender", sender)?, natural("receiver", receiver)?));
        }
        let (input, output) = match output {
            Some(output) => {
                let (input, output) = input_and_output(input, output)?;
                (Some(input), output)
            }
            None => (None, Array::writable(input, "buffer")?),
        };
        let operation = Operation {
            element: output.element.runtime_type,
            operator: operator_named(arguments.op)?,
            purpose,
        };
        let changes_output = match kind {
            Kind::Broadcast => position != root || input.is_some(),
            Kind::Reduce => position == root,
            Kind::Permute => pairs.iter().any(|&(_, receiver)| receiver == position),
            _ => true,
        };
        Ok(FixedCall {
            kind,
            root,
            pairs,
            operation,
            _claim: Claim::new(input.as_ref(), &output, changes_output)?,
            input,
            output,
        })
    }

    pub fn element(&self) -> ElementType {
        self.operation.element
    }

    /// Says whether the runtime is sure to accept the arguments. Its refusal would end the group.
    pub fn will_be_accepted(&self, position: usize, size: usize) -> bool {
        let Operation {
            element, operator, ..
        } = self.operation;
        if self.root >= size || self.kind.reduces() && element.kernel_operator(operator).is_none() {
            return false;
        }
        let (block, whole) = match (self.kind, &self.input) {
            (Kind::AllReduce | Kind::Broadcast | Kind::Reduce, None) => return true,
            (Kind::AllGather, Some(input)) => (input.addresses(), self.output.addresses()),
            (Kind::ReduceScatter, Some(input)) => (self.output.addresses(), input.addresses()),
            _ => return false,
        };
        let is_in_place = block.start == whole.start + position * block.len();
        whole.len() == size * block.len() && (is_in_place || !Array::overlap(&block, &whole))
    }
}

impl PreparedCall for FixedCall {
    fn run(&self, communicator: &mut Communicator) -> Result<(), Error> {
        let buffers = match &self.input {
            Some(input) => RawBuffers::Apart {
                input: input.start(),
                input_length: input.length,
                output: self.output.start(),
                output_length: self.output.length,
            },
            None => RawBuffers::InPlace {
                buffer: self.output.start(),
                length: self.output.length,
            },
        };
        let call = Call {
            pairs: &self.pairs,
            ..Call::rooted(self.kind, self.root)
        };
        // SAFETY: the arrays keep their memory, have this type and are claimed, and the output can
        // be written.
        unsafe { communicator.run_raw(call, self.operation, buffers) }
    }
}

/// An all_to_all_v.
pub struct VaryingCall {
    purpose: Purpose,
    /// The claim comes before the arrays, so that it ends before their memory can be freed.
    _claim: Claim,
    input: Array,
    send_counts: Vec<usize>,
    output: Array,
    receive_counts: Vec<usize>,
}

impl VaryingCall {
    pub fn new(
        purpose: Purpose,
        input: &Bound<PyAny>,
        send_counts: &[i64],
        output: &Bound<PyAny>,
        receive_counts: &[i64],
    ) -> Result<VaryingCall, String> {
        let (input, output) = input_and_output(input, output)?;
        if Array::overlap(&input.addresses(), &output.addresses()) {
            return Err("the input and output of an all_to_all_v overlap".into());
        }
        let naturals = |counts: &[i64]| -> Result<Vec<usize>, String> {
            counts.iter().map(|&it| natural("count", it)).collect()
        };
        Ok(VaryingCall {
            purpose,
            _claim: Claim::new(Some(&input), &output, true)?,
            input,
            send_counts: naturals(send_counts)?,
            output,
            receive_counts: naturals(receive_counts)?,
        })
    }
}

impl PreparedCall for VaryingCall {
    fn run(&self, communicator: &mut Communicator) -> Result<(), Error> {
        let VaryingCall { input, output, .. } = self;
        // SAFETY: the arrays keep their memory, lie apart and are claimed, and the output can be written.
        let buffers = unsafe {
            VaryingBuffers {
                input: slice::from_raw_parts(input.start(), input.addresses().len()),
                send_counts: &self.send_counts,
                output: slice::from_raw_parts_mut(output.start(), output.addresses().len()),
                receive_counts: &self.receive_counts,
            }
        };
        let operation = Operation {
            element: input.element.runtime_type,
            operator: Operator::Sum,
            purpose: self.purpose,
        };
        communicator.run_v_on_bytes(operation, buffers)
    }
}

fn input_and_output(input: &Bound<PyAny>, output: &Bound<PyAny>) -> Result<(Array, Array), String> {
    let input = Array::readable(input, "input")?;
    let output = Array::writable(output, "output")?;
    if input.element != output.element {
        return Err(format!(
            "the input holds {}, but the output holds {}",
            input.element.name, output.element.name
        ));
    }
    Ok((input, output))
}

fn operator_named(name: &str) -> Result<Operator, String> {
    name.parse().map_err(|_| {
        format!(
            "{name:?} is not an operator: they are sum, prod, min, max, avg, band, bor and bxor"
        )
    })
}

fn natural(what: &str, number: i64) -> Result<usize, String> {
    usize::try_from(number).map_err(|_| format!("a {what} cannot be {number}"))
}
