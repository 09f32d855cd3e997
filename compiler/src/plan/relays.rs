//! Decides which slow routes a recipe replaces by relays.

use kanga_ir::units::Bytes;

use super::Planner;
use crate::{
    Policy, Select,
    outline::{Recipe, Split, Variant},
    slow_routes::Avoid,
};

impl Planner<'_, '_> {
    /// Returns each recipe once for each choice of routes that deserves a price. The cascade has only
    /// one choice, which follows from the size and the figures of the links.
    pub fn with_relays(
        &mut self,
        recipes: Vec<Recipe>,
        policy: &Policy,
        size: Bytes,
    ) -> Vec<Recipe> {
        let choices = self.routes_to_avoid(policy, size);
        let mut all = vec![];
        for recipe in recipes {
            let choices = match recipe.variant {
                // A search has picked each route with care.
                Variant::Synthesised(_) => &[Avoid::Nothing],
                _ => &choices[..],
            };
            all.extend(choices.iter().map(|&avoid| Recipe {
                avoid,
                ..recipe.clone()
            }));
        }
        all
    }

    fn routes_to_avoid(&mut self, policy: &Policy, size: Bytes) -> Vec<Avoid> {
        let narrow = self.stages.slow_routes(Avoid::NarrowRoutes);
        if policy.select == Select::Cascade {
            let groups = self.stages.groups(Split::Whole);
            // Without narrow routes both choices are the same, and the usual one shares its stages.
            if narrow.pairs.is_empty() || groups.shapes().any(|it| it.prefers_relays(size)) {
                return vec![Avoid::NarrowRoutes];
            }
            return vec![Avoid::Nothing];
        }
        let mut choices = vec![Avoid::NarrowRoutes];
        if !narrow.pairs.is_empty() {
            choices.push(Avoid::Nothing);
        }
        let late = self.stages.slow_routes(Avoid::LateRoutes);
        if !late.pairs.is_empty() && late.pairs != narrow.pairs {
            choices.push(Avoid::LateRoutes);
        }
        choices
    }
}
