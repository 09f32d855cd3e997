//! The kinds of collective, element type, operator, order of summation and accumulator that
//! there are.

/// Declares enums whose variants are spelled the same in source, in listings and in JSON.
macro_rules! keyword_enums {
    ($($(#[$attribute:meta])* pub enum $name:ident $variants:tt)*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[strum(serialize_all = "snake_case")]
        #[serde(rename_all = "snake_case")]
        pub enum $name $variants
    )*};
}
pub(crate) use keyword_enums;

keyword_enums! {
    /// The kind of a collective.
    pub enum Kind {
        AllReduce, ReduceScatter, AllGather, AllToAll, AllToAllV, Broadcast, Reduce, Permute,
    }

    /// The type of the elements. The 8-bit floats can be moved, but not reduced.
    pub enum DType { F32, F64, F16, Bf16, I8, U8, I16, U16, I32, U32, I64, U64, F8e4m3, F8e5m2 }

    /// The operator with which a collective reduces.
    pub enum Op { Sum, Prod, Min, Max, Avg }

    /// What a collective promises about the order in which it reduces.
    #[derive(Default)]
    pub enum Order {
        /// The schedule chooses the order.
        #[default]
        Any,
        /// Every element is one fold over all members, in their order.
        Fixed,
        /// Every element is the pairwise sum of the members.
        Tree,
    }

    /// The type in which a collective keeps the partial results of an f16 or bf16 reduction.
    #[derive(Default)]
    pub enum Accumulate {
        /// They have the type of the elements.
        #[default]
        None,
        F32,
    }
}

impl Kind {
    /// Whether it combines the members' data. The other kinds only copy.
    pub fn reduces(self) -> bool {
        matches!(self, Kind::AllReduce | Kind::ReduceScatter | Kind::Reduce)
    }

    pub fn has_root(self) -> bool {
        matches!(self, Kind::Broadcast | Kind::Reduce)
    }

    /// Whether each block has one sender and one receiver.
    pub fn is_pairwise(self) -> bool {
        matches!(self, Kind::AllToAll | Kind::AllToAllV | Kind::Permute)
    }

    /// Returns the number of blocks that a group has in all.
    pub fn blocks(self, group_size: usize) -> u64 {
        let members = group_size as u64;
        match self {
            Kind::AllReduce | Kind::Broadcast | Kind::Reduce => 1,
            Kind::ReduceScatter | Kind::AllGather | Kind::Permute => members,
            Kind::AllToAll | Kind::AllToAllV => members * members,
        }
    }

    /// Returns how many blocks make up a call's size, which is the larger of a rank's input and
    /// output.
    pub fn blocks_per_size(self, group_size: usize) -> u64 {
        let members = group_size as u64;
        match self {
            Kind::AllReduce | Kind::Broadcast | Kind::Reduce | Kind::Permute => 1,
            Kind::ReduceScatter | Kind::AllGather | Kind::AllToAll | Kind::AllToAllV => members,
        }
    }

    /// Returns the ratio of bus bandwidth to algorithm bandwidth, as nccl-tests defines them.
    pub fn bus_factor(self, group_size: usize) -> f64 {
        let members = group_size as f64;
        let remote_share = (members - 1.0) / members;
        match self {
            Kind::AllReduce => 2.0 * remote_share,
            Kind::ReduceScatter | Kind::AllGather | Kind::AllToAll | Kind::AllToAllV => {
                remote_share
            }
            Kind::Broadcast | Kind::Reduce | Kind::Permute => 1.0,
        }
    }
}

impl DType {
    /// The types that can be reduced, which are all but the last two.
    pub const NUMBERS: &[DType] = <DType as strum::VariantArray>::VARIANTS.split_at(12).0;

    pub fn is_float8(self) -> bool {
        matches!(self, DType::F8e4m3 | DType::F8e5m2)
    }

    /// Returns the number type as which a back end moves this one.
    pub fn carrier(self) -> DType {
        if self.is_float8() { DType::U8 } else { self }
    }

    /// Whether it is one of the floats that can be reduced.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F32 | DType::F64 | DType::F16 | DType::Bf16)
    }

    /// Returns the size of one element.
    pub fn bytes(self) -> usize {
        match self {
            DType::I8 | DType::U8 | DType::F8e4m3 | DType::F8e5m2 => 1,
            DType::F16 | DType::Bf16 | DType::I16 | DType::U16 => 2,
            DType::F32 | DType::I32 | DType::U32 => 4,
            DType::F64 | DType::I64 | DType::U64 => 8,
        }
    }
}
