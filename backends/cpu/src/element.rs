//! The twelve element types, and exact conversions to and from them.

use std::fmt::Debug;

use half::{bf16, f16};
use kanga_ir::DType;

/// A type that collectives carry.
pub trait Element: bytemuck::Pod + Send + Sync + Debug + Scalar {
    const DTYPE: DType;
}

/// A generic function, for [`visit`] to call with a type that is only known at run time.
pub trait Visitor {
    type Output;

    fn visit<T: Element>(self) -> Self::Output;
}

/// Calls the visitor with the Rust type of `dtype`. An 8-bit float is a `u8`.
pub fn visit<V: Visitor>(dtype: DType, visitor: V) -> V::Output {
    match dtype {
        DType::F32 => visitor.visit::<f32>(),
        DType::F64 => visitor.visit::<f64>(),
        DType::F16 => visitor.visit::<f16>(),
        DType::Bf16 => visitor.visit::<bf16>(),
        DType::I8 => visitor.visit::<i8>(),
        DType::U8 | DType::F8e4m3 | DType::F8e5m2 => visitor.visit::<u8>(),
        DType::I16 => visitor.visit::<i16>(),
        DType::U16 => visitor.visit::<u16>(),
        DType::I32 => visitor.visit::<i32>(),
        DType::U32 => visitor.visit::<u32>(),
        DType::I64 => visitor.visit::<i64>(),
        DType::U64 => visitor.visit::<u64>(),
    }
}

/// Says whether two elements have the same bits. `==` does not tell that of zeros and NaNs.
pub fn same_bits<T: Element>(a: T, b: T) -> bool {
    bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b)
}

/// Holds any element exactly.
///
/// The interpreter and the test harness compute with these. The kernels never do, so that the two
/// can check each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// The limits of a floating-point type.
#[derive(Clone, Copy)]
pub struct Format {
    /// The number of bits in its significand, the hidden one included.
    pub precision: u32,
    pub least_normal: f64,
    pub largest: f64,
}

/// Other crates cannot name this trait, so they cannot implement [`Element`].
pub trait Scalar: Copy {
    /// This is `None` for an integer type.
    const FORMAT: Option<Format>;

    fn number(self) -> Number;

    /// An integer wraps. A float is rounded, and a NaN becomes the canonical one.
    fn from_number(number: Number) -> Self;
}

impl Format {
    /// # Panics
    /// If the type is an integer.
    pub fn of<T: Element>() -> Format {
        T::FORMAT.expect("only a float has a format")
    }
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Number::Integer(integer) => integer as f64,
            Number::Float(float) => float,
        }
    }

    pub fn integer(self) -> i128 {
        match self {
            Number::Integer(integer) => integer,
            Number::Float(float) => float as i128,
        }
    }
}

macro_rules! integer_element {
    ($integer:ident, $dtype:expr) => {
        impl Element for $integer {
            const DTYPE: DType = $dtype;
        }

        integer_element!($integer);
    };
    ($integer:ident) => {
        impl Scalar for $integer {
            const FORMAT: Option<Format> = None;

            fn number(self) -> Number {
                Number::Integer(self.into())
            }

            fn from_number(number: Number) -> $integer {
                number.integer() as $integer
            }
        }
    };
}

integer_element!(i8, DType::I8);
integer_element!(u8, DType::U8);
integer_element!(i16, DType::I16);
integer_element!(u16, DType::U16);
integer_element!(i32, DType::I32);
integer_element!(u32, DType::U32);
integer_element!(i64, DType::I64);
integer_element!(u64, DType::U64);
// No collective carries this type, but the interpreter sums 64-bit averages in it.
integer_element!(i128);

macro_rules! float_element {
    (
        $float:ident, $dtype:expr,
        canonical_nan: $nan:literal,
        least_normal: $least_normal:expr,
        largest: $largest:expr,
        round: $round:expr,
    ) => {
        impl Element for $float {
            const DTYPE: DType = $dtype;
        }

        impl Scalar for $float {
            const FORMAT: Option<Format> = Some(Format {
                precision: $float::MANTISSA_DIGITS,
                least_normal: $least_normal,
                largest: $largest,
            });

            fn number(self) -> Number {
                Number::Float(self.into())
            }

            fn from_number(number: Number) -> $float {
                let float = number.float();
                if float.is_nan() {
                    return $float::from_bits($nan);
                }
                $round(float)
            }
        }
    };
}

float_element! {
    f64, DType::F64,
    canonical_nan: 0x7ff8_0000_0000_0000,
    least_normal: f64::MIN_POSITIVE,
    largest: f64::MAX,
    round: |float| float,
}

float_element! {
    f32, DType::F32,
    canonical_nan: 0x7fc0_0000,
    least_normal: f32::MIN_POSITIVE as f64,
    largest: f32::MAX as f64,
    round: |float| float as f32,
}

// The two narrow types are summed in f32, so they are rounded by way of f32 too.
float_element! {
    f16, DType::F16,
    canonical_nan: 0x7e00,
    least_normal: f16::MIN_POSITIVE.to_f64_const(),
    largest: f16::MAX.to_f64_const(),
    round: |float| f16::from_f32(float as f32),
}

float_element! {
    bf16, DType::Bf16,
    canonical_nan: 0x7fc0,
    least_normal: bf16::MIN_POSITIVE.to_f64_const(),
    largest: bf16::MAX.to_f64_const(),
    round: |float| bf16::from_f32(float as f32),
}
