//! The description of a call that ranks compare before they read each other's data.

use std::fmt;

use kanga_ir::{Accumulate, DType, Kind, Order};
use kanga_support::figures::counted;
use strum::VariantArray;

use crate::{
    operation::{ElementType, Float8, Operation, Operator, Purpose},
    summation::Summation,
};

/// A call's description, packed into two words so that it fits in the cache line of its counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signature(pub(crate) [u64; 2]);

/// The same description, unpacked.
#[derive(Clone, Copy)]
pub(crate) struct CallDescription {
    pub kind: Kind,
    pub operation: Operation,
    pub summation: Summation,
    pub root: usize,
    /// The elements in each block, or `None` if every pair of ranks has its own count.
    pub count: Option<usize>,
    /// The fingerprint of the schedule.
    pub schedule: u32,
    /// Whether the call may return before all peers have begun it.
    pub is_eager: bool,
}

/// A range of bits in one of the two words.
#[derive(Clone, Copy)]
struct Field {
    word: usize,
    shift: u32,
    bits: u32,
}

const KIND: Field = Field::new(0, 0, 3);
const ELEMENT_CLASS: Field = Field::new(0, 3, 2);
const ELEMENT_VARIANT: Field = Field::new(0, 5, 4);
const OPERATOR: Field = Field::new(0, 9, 3);
/// A topology has at most 2²⁰ ranks.
const ROOT: Field = Field::new(0, 12, 20);
const SCHEDULE: Field = Field::new(0, 32, 32);
/// No memory holds 2⁵⁶ elements.
const COUNT: Field = Field::new(1, 0, 56);
const ORDER: Field = Field::new(1, 56, 2);
const ACCUMULATE: Field = Field::new(1, 58, 1);
const PURPOSE: Field = Field::new(1, 59, 4);
const IS_EAGER: Field = Field::new(1, 63, 1);

/// This stands in the count's place when every pair of ranks has its own.
const COUNT_PER_PEER: u64 = COUNT.mask();

impl Field {
    const fn new(word: usize, shift: u32, bits: u32) -> Field {
        Field { word, shift, bits }
    }

    const fn mask(self) -> u64 {
        (1 << self.bits) - 1
    }
}

impl Signature {
    #[inline]
    pub(crate) fn new(call: CallDescription) -> Signature {
        let (element_class, element_variant) = match call.operation.element {
            ElementType::Number(dtype) => (0, dtype as u64),
            ElementType::Bool => (1, 0),
            ElementType::Complex(dtype) => (2, dtype as u64),
            ElementType::Float8(format) => (3, format as u64),
        };
        let (purpose, root) = match call.operation.purpose {
            Purpose::Plain => (0, call.root),
            Purpose::Barrier => (1, call.root),
            Purpose::Gather { root } => (2, root),
            Purpose::Scatter { root } => (3, root),
            Purpose::UnevenAllGather => (4, call.root),
            Purpose::UnevenReduceScatter => (5, call.root),
            Purpose::SparseAllReduce => (6, call.root),
            Purpose::Coalesced => (7, call.root),
            Purpose::MaybeComplex => (8, call.root),
        };
        let count = call.count.map_or(COUNT_PER_PEER, |count| count as u64);

        let mut signature = Signature::default();
        signature.set(KIND, call.kind as u64);
        signature.set(ELEMENT_CLASS, element_class);
        signature.set(ELEMENT_VARIANT, element_variant);
        if call.kind.reduces() {
            signature.set(OPERATOR, call.operation.operator as u64);
            signature.set(ORDER, call.summation.order as u64);
            signature.set(ACCUMULATE, call.summation.accumulate as u64);
        }
        signature.set(ROOT, root as u64);
        signature.set(SCHEDULE, call.schedule.into());
        signature.set(COUNT, count);
        signature.set(PURPOSE, purpose);
        signature.set(IS_EAGER, call.is_eager.into());
        signature
    }

    /// Says whether two ranks that give these signatures are making the same call.
    #[inline]
    pub(crate) fn agrees_with(self, other: Signature) -> bool {
        self == other || self.could_mean(other) || other.could_mean(self)
    }

    /// Says whether this call is [`Purpose::MaybeComplex`], and `other` is one of its two readings.
    #[cold]
    fn could_mean(self, other: Signature) -> bool {
        let Some(mut as_floats) = self.unpack() else {
            return false;
        };
        if as_floats.operation.purpose != Purpose::MaybeComplex {
            return false;
        }
        as_floats.operation.purpose = Purpose::Plain;
        let mut as_complex = as_floats;
        as_complex.operation.element = ElementType::Complex(as_floats.operation.element.dtype());
        as_complex.count = as_floats.count.map(|floats| floats / 2);
        other == Signature::new(as_floats) || other == Signature::new(as_complex)
    }

    #[inline]
    fn set(&mut self, field: Field, value: u64) {
        self.0[field.word] |= (value & field.mask()) << field.shift;
    }

    fn get(self, field: Field) -> u64 {
        self.0[field.word] >> field.shift & field.mask()
    }

    /// Returns `None` for bits that [`Signature::new`] cannot have made.
    fn unpack(self) -> Option<CallDescription> {
        let variant = self.get(ELEMENT_VARIANT) as usize;
        let element = match self.get(ELEMENT_CLASS) {
            0 => ElementType::Number(*DType::NUMBERS.get(variant)?),
            1 => ElementType::Bool,
            2 => ElementType::Complex(*DType::NUMBERS.get(variant)?),
            _ => ElementType::Float8(*Float8::VARIANTS.get(variant)?),
        };
        let root = self.get(ROOT) as usize;
        let purpose = match self.get(PURPOSE) {
            0 => Purpose::Plain,
            1 => Purpose::Barrier,
            2 => Purpose::Gather { root },
            3 => Purpose::Scatter { root },
            4 => Purpose::UnevenAllGather,
            5 => Purpose::UnevenReduceScatter,
            6 => Purpose::SparseAllReduce,
            7 => Purpose::Coalesced,
            8 => Purpose::MaybeComplex,
            _ => return None,
        };
        let count = match self.get(COUNT) {
            COUNT_PER_PEER => None,
            count => Some(count as usize),
        };
        Some(CallDescription {
            kind: *Kind::VARIANTS.get(self.get(KIND) as usize)?,
            operation: Operation {
                element,
                operator: Operator::from_repr(self.get(OPERATOR) as usize)?,
                purpose,
            },
            summation: Summation {
                order: *Order::VARIANTS.get(self.get(ORDER) as usize)?,
                accumulate: *Accumulate::VARIANTS.get(self.get(ACCUMULATE) as usize)?,
            },
            root,
            count,
            schedule: self.get(SCHEDULE) as u32,
            is_eager: self.get(IS_EAGER) == 1,
        })
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.unpack() {
            Some(call) => call.fmt(f),
            None => f.write_str("a collective that this release of kanga does not know"),
        }
    }
}

impl CallDescription {
    fn describe_rooted(&self, f: &mut fmt::Formatter, name: &str, root: usize) -> fmt::Result {
        write!(f, "{name} ({}, root {root}", self.operation.element)?;
        if let Some(count) = self.count {
            write!(f, ", {} per block", counted(count as u64, "element"))?;
        }
        f.write_str(")")
    }
}

impl fmt::Display for CallDescription {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element = self.operation.element;
        match self.operation.purpose {
            Purpose::Plain | Purpose::MaybeComplex => write!(f, "{}", self.kind)?,
            Purpose::Barrier => return f.write_str("barrier"),
            Purpose::Gather { root } => return self.describe_rooted(f, "gather", root),
            Purpose::Scatter { root } => return self.describe_rooted(f, "scatter", root),
            Purpose::UnevenAllGather => f.write_str("all_gather of uneven tensors")?,
            Purpose::UnevenReduceScatter => f.write_str("reduce_scatter of uneven tensors")?,
            Purpose::SparseAllReduce => f.write_str("all_reduce of a sparse tensor")?,
            Purpose::Coalesced => {
                let calls = counted(self.count.unwrap_or(0) as u64, "coalesced call");
                return write!(f, "a batch of {calls}");
            }
        }
        write!(f, " ({element}")?;
        if self.kind.reduces() {
            write!(f, " {}{}", self.operation.operator, self.summation)?;
        }
        if self.kind.has_root() {
            write!(f, ", root {}", self.root)?;
        }
        match self.count {
            Some(count) => write!(f, ", {} per block", counted(count as u64, "element"))?,
            None => f.write_str(", a count per peer")?,
        }
        write!(f, ", schedule {:08x})", self.schedule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_may_be_complex_agrees_with_its_two_readings_and_no_others() {
        let sum = |element, count, purpose| {
            Signature::new(CallDescription {
                kind: Kind::AllReduce,
                operation: Operation {
                    element,
                    operator: Operator::Sum,
                    purpose,
                },
                summation: Summation::default(),
                root: 0,
                count: Some(count),
                schedule: 1,
                is_eager: false,
            })
        };
        let float = ElementType::Number(DType::F32);
        let complex = ElementType::Complex(DType::F32);
        let unsure = sum(float, 6, Purpose::MaybeComplex);
        for (element, count, agrees) in [
            (float, 6, true),
            (complex, 3, true),
            (float, 3, false),
            (complex, 6, false),
            (ElementType::Complex(DType::F64), 3, false),
        ] {
            let sure = sum(element, count, Purpose::Plain);
            assert_eq!(unsure.agrees_with(sure), agrees);
            assert_eq!(sure.agrees_with(unsure), agrees);
        }
        assert!(!sum(float, 6, Purpose::Plain).agrees_with(sum(complex, 3, Purpose::Plain)));
    }

    #[test]
    fn every_kind_type_and_operator_survives_packing() {
        let numbers = DType::NUMBERS.iter().copied().map(ElementType::Number);
        let float8s = Float8::VARIANTS.iter().copied().map(ElementType::Float8);
        let others = [ElementType::Bool, ElementType::Complex(DType::F64)];
        for element in numbers.chain(float8s).chain(others) {
            for &kind in Kind::VARIANTS {
                for &operator in Operator::VARIANTS {
                    let description = || CallDescription {
                        kind,
                        operation: Operation {
                            element,
                            operator,
                            purpose: Purpose::Plain,
                        },
                        summation: Summation {
                            order: Order::Tree,
                            accumulate: Accumulate::F32,
                        },
                        root: (1 << 20) - 1,
                        count: Some(1 << 40),
                        schedule: u32::MAX,
                        is_eager: true,
                    };
                    let packed = Signature::new(description());
                    assert_eq!(packed.to_string(), description().to_string());
                }
            }
        }
    }
}
