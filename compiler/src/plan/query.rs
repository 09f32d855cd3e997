//! What a recipe is wanted for.

use kanga_ir::units::Bytes;

use crate::Policy;

#[derive(Clone, Copy)]
pub struct Query<'p> {
    pub policy: &'p Policy,
    pub size: Bytes,
    /// A recipe with more sources than this is passed over, if there is another.
    pub max_sources: u64,
}

impl Query<'_> {
    pub fn under(self, policy: &Policy) -> Query<'_> {
        Query {
            policy,
            size: self.size,
            max_sources: self.max_sources,
        }
    }
}
