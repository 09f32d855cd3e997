//! MPI's predefined types and operators, in kanga's terms.

use kanga::bindings::{
    DType,
    runtime::{
        ElementType, Error, Operation, Operator, Purpose,
        mpi::{Handle, Symbols},
    },
};

use Class::{Complex, Float, OnlyMoved, Signed, Unsigned};

/// What a type holds. Its size comes from the MPI, because Fortran's depend on how that was built.
#[derive(Clone, Copy)]
enum Class {
    Signed,
    Unsigned,
    Float,
    Complex,
    /// Reductions of it are left to MPI.
    OnlyMoved,
}

/// Each type has the name of its global in Open MPI, and its constant in MPICH. The commonest come
/// first, because a call searches this table.
const TYPES: [(&str, u32, Class); 43] = [
    ("float", 0x4c00_040a, Float),
    ("double", 0x4c00_080b, Float),
    ("int", 0x4c00_0405, Signed),
    ("byte", 0x4c00_010d, OnlyMoved),
    ("char", 0x4c00_0101, OnlyMoved),
    ("long", 0x4c00_0807, Signed),
    ("dblprec", 0x4c00_081f, Float),
    ("integer", 0x4c00_041b, Signed),
    ("real", 0x4c00_041c, Float),
    // The rest of C's.
    ("long_long_int", 0x4c00_0809, Signed),
    ("unsigned", 0x4c00_0406, Unsigned),
    ("unsigned_long", 0x4c00_0808, Unsigned),
    ("unsigned_long_long", 0x4c00_0819, Unsigned),
    ("short", 0x4c00_0203, Signed),
    ("unsigned_short", 0x4c00_0204, Unsigned),
    ("signed_char", 0x4c00_0118, Signed),
    ("unsigned_char", 0x4c00_0102, Unsigned),
    ("int8_t", 0x4c00_0137, Signed),
    ("int16_t", 0x4c00_0238, Signed),
    ("int32_t", 0x4c00_0439, Signed),
    ("int64_t", 0x4c00_083a, Signed),
    ("uint8_t", 0x4c00_013b, Unsigned),
    ("uint16_t", 0x4c00_023c, Unsigned),
    ("uint32_t", 0x4c00_043d, Unsigned),
    ("uint64_t", 0x4c00_083e, Unsigned),
    ("c_float_complex", 0x4c00_0840, Complex),
    ("c_double_complex", 0x4c00_1041, Complex),
    ("long_double", 0x4c00_100c, Float),
    ("c_long_double_complex", 0x4c00_2042, Complex),
    ("c_bool", 0x4c00_013f, OnlyMoved),
    ("packed", 0x4c00_010f, OnlyMoved),
    // The rest of Fortran's.
    ("real4", 0x4c00_0427, Float),
    ("real8", 0x4c00_0829, Float),
    ("integer1", 0x4c00_012d, Signed),
    ("integer2", 0x4c00_022f, Signed),
    ("integer4", 0x4c00_0430, Signed),
    ("integer8", 0x4c00_0831, Signed),
    ("cplex", 0x4c00_081e, Complex),
    ("dblcplex", 0x4c00_1022, Complex),
    ("complex8", 0x4c00_0828, Complex),
    ("complex16", 0x4c00_102a, Complex),
    ("logical", 0x4c00_041d, OnlyMoved),
    ("character", 0x4c00_011a, OnlyMoved),
];

const OPERATORS: [(&str, u32, Operator); 4] = [
    ("op_sum", 0x5800_0003, Operator::Sum),
    ("op_max", 0x5800_0001, Operator::Max),
    ("op_min", 0x5800_0002, Operator::Min),
    ("op_prod", 0x5800_0004, Operator::Prod),
];

pub struct Datatypes {
    types: Vec<Predefined>,
    operators: Vec<(Handle, Operator)>,
}

struct Predefined {
    handle: Handle,
    size: usize,
    class: Class,
    /// It is `None` for a type that kanga cannot reduce.
    element: Option<ElementType>,
}

impl Datatypes {
    pub fn new(
        symbols: &Symbols,
        size_of: impl Fn(Handle) -> Option<usize>,
    ) -> Result<Datatypes, Error> {
        let mut types = vec![];
        for (global, constant, class) in TYPES {
            // An MPI may lack some of Fortran's types, or give them no size.
            if let Ok(handle) = symbols.handle(global, constant)
                && let Some(size @ 1..) = size_of(handle)
            {
                let element = class.element_of(size);
                types.push(Predefined {
                    handle,
                    size,
                    class,
                    element,
                });
            }
        }
        let mut operators = vec![];
        for (global, constant, operator) in OPERATORS {
            operators.push((symbols.handle(global, constant)?, operator));
        }
        Ok(Datatypes { types, operators })
    }

    /// Returns `None` unless kanga can reduce this type with this operator.
    #[inline]
    pub fn reduction(&self, datatype: Handle, op: Handle) -> Option<Operation> {
        let element = self.find(datatype)?.element?;
        let operator = self.operator(op)?;
        element.kernel_operator(operator)?;
        Some(Operation {
            element,
            operator,
            purpose: Purpose::Plain,
        })
    }

    /// Whether the order of this reduction decides the bits of its result.
    pub fn depends_on_order(&self, datatype: Handle, op: Handle) -> bool {
        let class = self.find(datatype).map(|known| known.class);
        matches!(class, Some(Float | Complex))
            && matches!(self.operator(op), Some(Operator::Sum | Operator::Prod))
    }

    /// Returns the size of a type whose elements are known to lie in order and without gaps.
    #[inline]
    pub fn contiguous_size(&self, datatype: Handle) -> Option<usize> {
        Some(self.find(datatype)?.size)
    }

    #[inline]
    fn operator(&self, op: Handle) -> Option<Operator> {
        let &(_, operator) = self.operators.iter().find(|(handle, _)| *handle == op)?;
        Some(operator)
    }

    #[inline]
    fn find(&self, datatype: Handle) -> Option<&Predefined> {
        self.types.iter().find(|known| known.handle == datatype)
    }
}

impl Class {
    fn element_of(self, size: usize) -> Option<ElementType> {
        let dtype = match (self, size) {
            (Signed, 1) => DType::I8,
            (Signed, 2) => DType::I16,
            (Signed, 4) => DType::I32,
            (Signed, 8) => DType::I64,
            (Unsigned, 1) => DType::U8,
            (Unsigned, 2) => DType::U16,
            (Unsigned, 4) => DType::U32,
            (Unsigned, 8) => DType::U64,
            (Float, 4) => DType::F32,
            (Float, 8) => DType::F64,
            (Complex, 8) => return Some(ElementType::Complex(DType::F32)),
            (Complex, 16) => return Some(ElementType::Complex(DType::F64)),
            _ => return None,
        };
        Some(ElementType::Number(dtype))
    }
}
